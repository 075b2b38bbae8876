// Reads the names of libfabric constants as people type them: in any case, with or without the prefix.
// A name that is not known fails with a list of those that are.
#pragma once

#include <rdma/fabric.h>

#include <cstdint>
#include <string_view>

namespace weft::tools {

// Names are separated by '|', commas or spaces.
uint64_t parse_capabilities(std::string_view names);
uint64_t parse_modes(std::string_view names);

fi_ep_type parse_endpoint_type(std::string_view name);
uint32_t parse_address_format(std::string_view name);

}  // namespace weft::tools
