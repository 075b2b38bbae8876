// fi_rma.
#pragma once

#include <rdma/fi_rma.h>
#include "engine/tx/operations.h"

namespace weft {

extern fi_ops_rma rma_calls;

RemoteAccess access_of(RemoteAccess::Direction direction, const fi_msg_rma& message, uint64_t flags);

}  // namespace weft
