#pragma once

#include <rdma/fabric.h>

#include <string>

namespace weft {

// The text of fi_tostr. Structs come out as YAML, in the layout that scripts know from `fi_info -v`.
std::string describe(const void* data, fi_type type);

}  // namespace weft
