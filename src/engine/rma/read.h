// The read protocol, target's side. The other side is tx/read.h.
//
//   1. The request is admitted: key, rights and range (admission.h).
//   2. A short read is answered at once with one kResult. A long one is answered in chunks as the link makes
//      room, or by direct access to the initiator's buffer.
//   3. Counters move once the last byte has been read.
//
// Where the link allows, the region is also shared, so that later reads can do without us (shared_regions.h).
#pragma once

#include "engine/rma/lent_regions.h"
#include "engine/rma/shared_regions.h"

namespace weft {

void serve_read(Inbound& from, RegionGate& gate, SharedRegions& shared, LentRegions& lent, Bytes header);

}  // namespace weft
