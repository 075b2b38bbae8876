// fi_atomic.
#pragma once

#include <rdma/fi_atomic.h>
#include "api/objects/domain/domain.h"
#include "api/objects/memory/buffers.h"
#include "engine/tx/operations.h"

namespace weft {

extern fi_ops_atomic atomic_calls;

AtomicUpdate update_of(arithmetic::Form form, const fi_msg_atomic& message, Elements compare, Elements result,
                       uint64_t flags);
int query_atomic(Domain& domain, fi_datatype datatype, fi_op op, fi_atomic_attr* attr, uint64_t flags);

}  // namespace weft
