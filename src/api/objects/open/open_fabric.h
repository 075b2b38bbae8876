#pragma once

#include <rdma/fabric.h>

namespace weft {

struct Provider;

// The root of all objects. `attr.api_version` decides the size of the structs that the program
// passes later.
fid_fabric* open_fabric(const Provider& provider, const fi_fabric_attr& attr, void* context);

}  // namespace weft
