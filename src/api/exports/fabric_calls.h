#pragma once

#include <rdma/fabric.h>

#include "api/abi.h"

// The calls whose arguments have grown over the years, for a caller whose layout is `abi`.
namespace weft {

int getinfo_for(const Abi& abi, uint32_t version, const char* node, const char* service, uint64_t flags,
                const fi_info* hints, fi_info** info);
int fabric_for(const Abi& abi, const fi_fabric_attr* attr, fid_fabric** fabric, void* context);

}  // namespace weft
