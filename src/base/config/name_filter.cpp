#include "base/config/name_filter.h"

#include <algorithm>

#include "base/text.h"

namespace weft {

NameFilter::NameFilter(std::string_view list) : excludes_(trim(list).starts_with('^')) {
  for (std::string_view name : split(list, ',')) {
    // People write both "^a,b" and "^a,^b".
    if (excludes_ && name.starts_with('^')) name = trim(name.substr(1));
    if (!name.empty()) names_.emplace_back(name);
  }
}

bool NameFilter::admits(std::string_view name) const {
  const auto is_name = [&](const std::string& listed) { return same_ignoring_case(listed, name); };
  return names_.empty() || std::any_of(names_.begin(), names_.end(), is_name) != excludes_;
}

bool NameFilter::admits_provider(std::string_view name) const {
  const auto covers_name = [&](const std::string& listed) { return has_layers(name, listed); };
  return names_.empty() || std::any_of(names_.begin(), names_.end(), covers_name) != excludes_;
}

bool NameFilter::admits_layer(std::string_view layer) const {
  const auto needs_layer = [&](const std::string& listed) { return has_layers(listed, layer); };
  return admits(layer) || (!excludes_ && std::any_of(names_.begin(), names_.end(), needs_layer));
}

std::string NameFilter::to_string() const {
  std::string list;
  for (const std::string& name : names_) list += (list.empty() ? "" : ",") + name;
  return excludes_ ? "^" + list : list;
}

bool has_layers(std::string_view name, std::string_view wanted) {
  const auto layers = split(name, ';');
  const auto has = [&](std::string_view layer) {
    return std::any_of(layers.begin(), layers.end(),
                       [&](std::string_view own) { return same_ignoring_case(own, layer); });
  };
  const auto demands = split(wanted, ';');
  return std::all_of(demands.begin(), demands.end(), [&](std::string_view demand) {
    return demand.starts_with('^') ? !has(demand.substr(1)) : has(demand);
  });
}

}  // namespace weft
