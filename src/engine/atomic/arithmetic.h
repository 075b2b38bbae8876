// The operations of fi_atomic(3) and the reductions of fi_collective(3), on every datatype.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/atomic/kernels.h"

namespace weft::arithmetic {

// Applies a supported operation to `count` elements, leaving their old values in `previous` unless that is
// null. FI_ATOMIC_READ needs no `operand`, and only the compare operations need `compare`.
//
// Any alignment will do. Each element is updated atomically with respect to other calls, and also to the
// processor's own atomics if it has at most 8 bytes and lies at a multiple of its size. Memory is written
// only where a value changes.
void apply(uint32_t op, uint32_t datatype, std::byte* target, const std::byte* operand,
           const std::byte* compare, std::byte* previous, size_t count);

// into[i] = into[i] op from[i], not atomically, for a reducible operation and arrays that do not overlap.
void reduce(uint32_t op, uint32_t datatype, std::byte* into, const std::byte* from, size_t count);

}  // namespace weft::arithmetic
