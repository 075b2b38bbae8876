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

// Asks for the newest API that both this program and the library know. Empty strings mean "any".
Discovery discover(const fi_info* hints, const std::string& node = {}, const std::string& service = {},
                   uint64_t flags = 0);

}  // namespace weft::tools
