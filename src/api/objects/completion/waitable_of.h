#pragma once

#include "api/objects/events/waitable.h"

namespace weft {

// Throws unless `object` is one of this library's queues, counters or wait sets.
Waitable& waitable_of(struct fid* object);

}  // namespace weft
