// When links over sockets read. When they write is in burst.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

// A hot socket is read on every round, without waiting for a sweep. That costs a system call each time, so
// only a few sockets may be hot, and an idle one soon stops being so.
inline constexpr uint32_t kPollsBeforeCooling = 4096;
inline constexpr size_t kMostHotSockets = 4;

}  // namespace weft
