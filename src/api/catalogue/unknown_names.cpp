#include "api/catalogue/unknown_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/catalogue/stock_choice.h"
#include "api/plugins/search_path.h"
#include "base/config/settings.h"
#include "base/text.h"

namespace weft {
namespace {

std::vector<std::string_view> absent_layers(std::string_view name, std::span<const CatalogueEntry> entries) {
  std::vector<std::string_view> layers = split(name, ';');
  std::erase_if(layers, [&](std::string_view layer) {
    return std::any_of(entries.begin(), entries.end(),
                       [&](const CatalogueEntry& entry) { return has_layers(entry.name, layer); });
  });
  return layers;
}

}  // namespace

bool names_a_provider(std::string_view name, std::span<const CatalogueEntry> entries) {
  return absent_layers(name, entries).empty();
}

std::string why_no_provider(std::string_view name, std::span<const CatalogueEntry> entries) {
  for (const std::string_view layer : absent_layers(name, entries)) {
    if (!exists_elsewhere(layer) && !is_left_to_stock(layer)) continue;
    const std::string not_from_stock =
        "the system's libfabric does not supply it: " + why_not_from_stock(layer);
    if (!is_vendors(layer)) return fmt::format("Weft does not offer \"{}\", and {}", layer, not_from_stock);
    return fmt::format(
        "\"{}\" is a vendor's plug-in, and none has started; FI_PROVIDER_PATH says where to look for it, and "
        "FI_LOG_LEVEL=info shows what was tried. Also, {}",
        layer, not_from_stock);
  }
  std::vector<std::string_view> names;
  for (const CatalogueEntry& entry : entries) names.emplace_back(entry.name);
  return fmt::format(R"(no provider is called "{}"; did you mean "{}"?)", name, nearest(name, names));
}

// A list may well name providers that only other hosts have, as long as this host has one of them.
void check_provider_setting(std::span<const CatalogueEntry> entries) {
  const NameFilter& filter = settings().providers;
  const auto present = [&](const std::string& name) { return names_a_provider(name, entries); };
  const bool leaves_some =
      filter.excludes() || std::any_of(filter.names().begin(), filter.names().end(), present);
  for (const std::string& name : filter.names()) {
    const auto absent = absent_layers(name, entries);
    if (leaves_some && std::all_of(absent.begin(), absent.end(), exists_elsewhere)) continue;
    complain("FI_PROVIDER: " + why_no_provider(name, entries));
  }
}

// Hosts may name their interfaces differently, so only a list that matches none of this host's is a mistake.
void check_interface_settings(Query& query) {
  for (const auto& [variable, list] : {std::pair{"FI_TCP_IFACE", &settings().tcp_iface},
                                       {"FI_NET_IFACE", &settings().net_iface},
                                       {"FI_SOCKETS_IFACE", &settings().sockets_iface}}) {
    if (list->empty()) continue;
    const NameFilter filter(*list);
    std::vector<std::string> names;
    for (const Interface& interface : query.interfaces()) names.push_back(interface.name);
    if (std::any_of(names.begin(), names.end(), [&](const auto& name) { return filter.admits(name); }))
      continue;
    complain(fmt::format("{}={} leaves none of the interfaces that are up: {}", variable, *list,
                         names.empty() ? "there are none" : join_distinct(names)));
  }
}

}  // namespace weft
