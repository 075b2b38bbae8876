#pragma once

#include <rdma/fabric.h>

#include <string>

namespace weft {

// The text of fi_tostr. Structs come out as YAML, in the layout that scripts know from `fi_info -v`.
std::string describe(const void* data, fi_type type);

// Indented as a part of an fi_info.
std::string describe_nic(const fid_nic& nic);

}  // namespace weft
