#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

// A list such as "tcp, shm" (only these) or "^tcp,shm" (all but these). An empty list admits everything.
class NameFilter {
 public:
  NameFilter() = default;
  explicit NameFilter(std::string_view list);

  bool admits(std::string_view name) const;

  // Understands layered names: "tcp" and "ofi_rxm" both cover "tcp;ofi_rxm".
  bool admits_provider(std::string_view name) const;

  // Whether a provider that has this layer could be admitted: "tcp;ofi_rxm" needs "tcp".
  bool admits_layer(std::string_view layer) const;

  const std::vector<std::string>& names() const { return names_; }
  bool excludes() const { return excludes_; }
  std::string to_string() const;

 private:
  std::vector<std::string> names_;
  bool excludes_ = false;
};

// Whether provider `name` has each of the ';'-separated layers of `wanted`, in any order, and none of
// those that `wanted` marks with '^'.
bool has_layers(std::string_view name, std::string_view wanted);

}  // namespace weft
