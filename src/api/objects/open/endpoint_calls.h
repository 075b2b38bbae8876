#pragma once

#include <rdma/fi_endpoint.h>
#include "api/objects/object.h"

namespace weft {

void set_ops_tables(fid_ep& ep);

// open_object() for an EndpointHandle.
template <class Handle, class... Args>
int open_handle(fid_ep** result, Args&&... args) {
  open_object<Handle>(result, std::forward<Args>(args)...);
  set_ops_tables(**result);
  return 0;
}

}  // namespace weft
