#include "api/plugins/plugin.h"

#include "api/text/names.h"
#include "base/failure.h"

namespace weft {

PluginRole role_of(const fi_provider& plugin) {
  const std::string_view name = plugin.name;
  if (plugin.getinfo == nullptr) return PluginRole::kHook;
  if (name.starts_with("ofi_")) return PluginRole::kUtility;
  return name.starts_with("off_") ? PluginRole::kOffload : PluginRole::kCore;
}

InfoPtr ask_plugin(const fi_provider& plugin, const Query& query, Objections& objections) {
  const PluginRole role = role_of(plugin);
  if ((query.flags() & FI_PROV_ATTR_ONLY) != 0) return allocate_info();
  if (((query.flags() & kOffloadProvidersOnly) != 0) != (role == PluginRole::kOffload)) return nullptr;
  if ((query.flags() & kCoreProvidersOnly) != 0 && role == PluginRole::kUtility) return nullptr;
  if (query.version() > plugin.fi_version) {
    objections.mismatch("API version", version_text(query.version()),
                        "at most " + version_text(plugin.fi_version));
    return nullptr;
  }

  fi_info* answer = nullptr;
  const int result = plugin.getinfo(query.version(), query.node(), query.service(), query.flags(),
                                    query.hints_as_given(), &answer);
  if (result != 0 || answer == nullptr) {
    objections.add(fmt::format("this plug-in answers \"{}\"; it may say why under FI_LOG_LEVEL=info",
                               fi_strerror(result != 0 ? -result : FI_ENODATA)));
    return nullptr;
  }
  InfoPtr list(answer);
  for (fi_info* entry = answer; entry != nullptr; entry = entry->next) add_missing_attributes(*entry);
  return list;
}

fid_fabric* open_plugin_fabric(const fi_provider& plugin, fi_fabric_attr& attr, void* context) {
  fid_fabric* fabric = nullptr;
  if (const int result = plugin.fabric(&attr, &fabric, context); result != 0) {
    fail(-result, "the {} plug-in could not open its fabric: {}", plugin.name, fi_strerror(-result));
  }
  // The field does not exist in the fabric of an older plug-in.
  if (plugin.fi_version >= FI_VERSION(1, 5)) fabric->api_version = attr.api_version;
  return fabric;
}

}  // namespace weft
