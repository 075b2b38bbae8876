// The write protocol, target's side. The other side is tx/write.h.
//
//   1. The request is admitted: key, rights and range (admission.h).
//   2. A short write has brought its data. That of a long one follows in kData frames, unasked, or after a
//      CTS that offers the region for direct access.
//   3. Counters move, remote CQ data is reported, and the request is acknowledged or refused.
#pragma once

#include "engine/rma/admission.h"

namespace weft {

void serve_write(Inbound& from, RegionGate& gate, Bytes header, Bytes payload);

}  // namespace weft
