// fi_getinfo, with the library's reasons when it finds nothing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/handles.h"

namespace weft::tools {

struct Discovery {
  Info entries;
  int error = 0;                     // a positive FI_E* value when there are no entries
  std::vector<std::string> reasons;  // what the library logged at warn meanwhile

  // The reasons as indented lines, each starting with a newline.
  [[nodiscard]] std::string explanation() const;
};

// Hints that any endpoint of the provider meets, or of any provider if the name is empty.
Info hints_for_provider(const std::string& provider);

// The newest API that both this program and the library know.
uint32_t newest_api();

// A library hides each provider that is older than the API asked for, and a vendor's plug-in usually is.
// The tools need nothing newer than this.
uint32_t plugin_api();

// Asks for the newest API and, if that finds nothing, for plugin_api(). Empty strings mean "any".
Discovery discover(const fi_info* hints, const std::string& node = {}, const std::string& service = {},
                   uint64_t flags = 0);

// The same, but asks for both and keeps the longer answer.
Discovery discover_all(const fi_info* hints, const std::string& node = {}, const std::string& service = {},
                       uint64_t flags = 0);

}  // namespace weft::tools
