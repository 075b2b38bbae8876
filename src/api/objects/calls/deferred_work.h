// A domain's deferred work queue: FI_QUEUE_WORK, FI_CANCEL_WORK and FI_FLUSH_WORK.
#pragma once

#include <rdma/fi_trigger.h>
#include "api/objects/domain/domain.h"

namespace weft {

int queue_work(Domain& domain, fi_deferred_work& work);
int cancel_work(Domain& domain, fi_deferred_work& work);
// Drops all deferred work or, with `like`, the work that waits for its triggering counter.
int flush_work(Domain& domain, const fi_deferred_work* like);

}  // namespace weft
