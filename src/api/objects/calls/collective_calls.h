// fi_collective.
#pragma once

#include <rdma/fi_collective.h>
#include "api/objects/domain/domain.h"

namespace weft {

extern fi_ops_collective collective_calls;

int query_collective(Domain& domain, fi_collective_op operation, fi_collective_attr* attr, uint64_t flags);

}  // namespace weft
