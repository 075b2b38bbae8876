// When links over sockets write and read.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace weft {

// A frame that comes later than this after the last write starts a new burst.
inline constexpr auto kBurstGap = std::chrono::microseconds(50);

// Each hot socket costs every round a system call, so only a few may be, and not for long when idle.
inline constexpr uint32_t kPollsBeforeCooling = 4096;
inline constexpr size_t kMostActiveForHeat = 4;

}  // namespace weft
