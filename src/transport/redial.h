#pragma once

#include <algorithm>

#include "base/event/poller.h"

namespace weft {

// Paces the attempts of a link whose peer may not be listening yet.
class Redial {
 public:
  Redial() = default;
  explicit Redial(Clock::duration grace) : deadline_(Clock::now() + grace) {}

  [[nodiscard]] bool expired() const { return Clock::now() >= deadline_; }
  Clock::duration next_pause() { return std::exchange(pause_, std::min(2 * pause_, kLongestPause)); }

 private:
  static constexpr Clock::duration kLongestPause = std::chrono::milliseconds(50);

  Clock::time_point deadline_;
  Clock::duration pause_ = std::chrono::milliseconds(1);
};

}  // namespace weft
