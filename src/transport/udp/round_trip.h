#pragma once

#include <algorithm>

#include "base/event/poller.h"

namespace weft::udp {

// How long an acknowledgement may wait for a reply to ride on.
inline constexpr Clock::duration kAcknowledgementDelay = std::chrono::microseconds(30);

// A smoothed round-trip time and its variation.
class RoundTrip {
 public:
  void sample(Clock::duration time) {
    if (!std::exchange(measured_, true)) {
      smoothed_ = time;
      variation_ = time / 2;
      return;
    }
    // A peer that was not running for a moment says nothing about the path.
    time = std::min(time, 2 * timeout());
    variation_ += (std::chrono::abs(time - smoothed_) - variation_) / 4;
    smoothed_ += (time - smoothed_) / 8;
  }

  void note_reordering() { reorderings_ = std::min(reorderings_ + 1, kMostReorderings); }
  // A datagram that others have overtaken may still arrive until it is this old. No time is allowed until
  // the path has been seen to reorder, and a quarter of a round trip more each time that it was too little.
  [[nodiscard]] Clock::duration reordering_limit() const {
    return reorderings_ == 0 ? Clock::duration() : smoothed_ + smoothed_ * reorderings_ / 4;
  }

  // An answer is overdue after this long.
  [[nodiscard]] Clock::duration timeout() const {
    return smoothed_ + std::max(smoothed_ / 4, 4 * variation_) + 2 * kAcknowledgementDelay;
  }

 private:
  static constexpr int kMostReorderings = 8;

  Clock::duration smoothed_ = std::chrono::milliseconds(1);
  Clock::duration variation_{};
  int reorderings_ = 0;
  bool measured_ = false;
};

}  // namespace weft::udp
