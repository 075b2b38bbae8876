#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

// These may be installed wherever the dynamic loader looks.
inline constexpr std::string_view kVendorProviders = "efa,cxi,opx,psm2,psm3,usnic,lpp,ucx,mlx";

bool is_vendors(std::string_view name);
// Whether libfabric, past or present, has a provider of this name that is not one of Weft's cores.
bool exists_elsewhere(std::string_view layer);

struct PluginFile {
  std::string path;
  bool preferred = false;  // Chosen over any other of its name that is not preferred.
  bool expected = true;    // False for a guess, whose absence is not reported.
};

// Where to look for plug-ins, in order.
struct PluginSearch {
  std::vector<PluginFile> files;
  bool first_wins = false;  // Otherwise, among equal names, the highest version does.
};

// Expands an FI_PROVIDER_PATH setting, reading the directories that it names.
PluginSearch plan_plugin_search(std::string_view setting, const std::string& default_directory);

// "libfabric" beside this library.
std::string default_plugin_directory();

}  // namespace weft
