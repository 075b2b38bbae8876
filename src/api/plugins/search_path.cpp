#include "api/plugins/search_path.h"

#include <dirent.h>
#include <dlfcn.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <memory>

#include "base/config/settings.h"
#include "base/failure.h"
#include "base/log/log.h"
#include "base/text.h"

namespace weft {
namespace {

struct DirectoryCloser {
  void operator()(DIR* directory) const { closedir(directory); }
};

// Returns false, with errno set, if the directory cannot be read.
bool add_directory(const std::string& path, std::vector<PluginFile>& files) {
  const std::unique_ptr<DIR, DirectoryCloser> directory(opendir(path.c_str()));
  if (directory == nullptr) return false;
  std::vector<std::string> names;
  while (const dirent* entry = readdir(directory.get())) {
    if (view_of(entry->d_name).ends_with(FI_LIB_SUFFIX)) names.emplace_back(entry->d_name);
  }
  std::sort(names.begin(), names.end());
  for (const std::string& name : names) files.push_back({.path = fmt::format("{}/{}", path, name)});
  return true;
}

}  // namespace

PluginSearch plan_plugin_search(std::string_view setting, const std::string& default_directory) {
  PluginSearch search{.first_wins = setting.starts_with('@')};
  if (setting.empty()) {
    for (const std::string_view name : split(kVendorProviders, ',')) {
      if (!settings().providers.admits_layer(name)) continue;
      search.files.push_back({.path = fmt::format("lib{}-" FI_LIB_SUFFIX, name), .expected = false});
    }
  }
  bool names_directory = false;
  for (const std::string_view item : split(setting.substr(search.first_wins ? 1 : 0), ':')) {
    if (item.starts_with('+')) {
      search.files.push_back({.path = std::string(item.substr(1)), .preferred = true});
      continue;
    }
    names_directory = true;
    const std::string path(item);
    if (add_directory(path, search.files)) continue;
    const Failure failure = Failure::from_errno(path);
    complain(fmt::format("FI_PROVIDER_PATH: {}{}", failure.what(),
                         path.ends_with(FI_LIB_SUFFIX) ? "; a single file needs a + before it" : ""));
  }
  if (!names_directory) add_directory(default_directory, search.files);
  return search;
}

std::string default_plugin_directory() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<const void*>(&add_directory), &self) == 0) return {};
  const std::string_view file = view_of(self.dli_fname);
  const size_t slash = file.rfind('/');
  return slash == std::string_view::npos ? "" : fmt::format("{}/libfabric", file.substr(0, slash));
}

}  // namespace weft
