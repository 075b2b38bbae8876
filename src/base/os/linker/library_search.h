#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Each file that the dynamic linker might take for the library `name`, in its order of preference. That
// includes the search paths of whichever loaded libraries need it. Nothing is loaded.
std::vector<std::string> find_libraries(std::string_view name);

}  // namespace weft
