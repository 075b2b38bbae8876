// The atomic protocol, target's side. The other side is tx/atomic.h.
//
//   1. The request is admitted: key, rights and range (admission.h). It has brought all its operands.
//   2. The operation is applied element by element (atomic/arithmetic.h).
//   3. A plain one is acknowledged. One that fetches or compares is answered with the old values.
#pragma once

#include "engine/rma/admission.h"

namespace weft {

void serve_atomic(Inbound& from, RegionGate& gate, Bytes header, Bytes payload);

// Step 2 alone, on host memory. False if the operation fetches or is wrong, which serve_atomic() sees to.
bool try_plain_atomic(wire::AtomicOp what, std::byte* target, Bytes operand) noexcept;

}  // namespace weft
