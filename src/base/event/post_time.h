#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/os/clock.h"

namespace weft {

// When an operation began, for `weft inspect`. Making one reads no clock: it copies the time that a poller
// last saw. So an age includes whatever pause the program made just before it posted.
class PostTime {
 public:
  // Reads the coarse clock. Operations that are posted from now on take this as their time.
  static Clock::time_point read_clock() noexcept {
    const Clock::time_point now = coarse_now();
    const auto tenths = static_cast<uint32_t>(now.time_since_epoch() / std::chrono::milliseconds(100));
    // Every thread reads this, so it is written only when it changes.
    if (latest() != tenths) latest_.store(tenths, std::memory_order_relaxed);
    return now;
  }

  // As of the last read_clock(). Racing readers of the clock can set it back by a step.
  [[nodiscard]] double age_in_seconds() const {
    return std::max(static_cast<int32_t>(latest() - tenths_), 0) / 10.0;
  }

 private:
  static uint32_t latest() { return latest_.load(std::memory_order_relaxed); }

  static inline std::atomic<uint32_t> latest_ = 0;
  uint32_t tenths_ = latest();
};

}  // namespace weft
