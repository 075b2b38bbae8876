#pragma once

#include <algorithm>
#include <utility>

#include "base/os/clock.h"

namespace weft {

// Decides whether a frame may wait for those that follow it, so that they share a system call and a packet.
//
// The first frame after a pause leaves at once. Gathering those that follow is a bet that the program will
// make a progress call right after its last post. One that posts a few and then computes loses it, and its
// frames wait a millisecond for the progress thread. So a loss stops the gathering, until the program has
// ended several bursts promptly; and each further loss asks for more of them.
template <class Time = Clock>
class BasicBurst {
 public:
  // For each frame that is posted.
  bool may_gather(size_t bytes) {
    allowance_ += kPerFrame + kPerByte * bytes;
    if (gathering_) return true;
    if (frames_ != 0 && Time::now() - last_write_ >= kGap) end();
    frames_ = std::min(frames_ + 1, kLongBurst);
    return frames_ == kLongBurst || (frames_ > 1 && prompt_ends_needed_ == 0);
  }
  void on_gathered() { gathering_ = true; }
  void on_write() {
    last_write_ = Time::now();
    allowance_ = {};
    gathering_ = false;
  }

  // A round has come, or a frame after a pause. Returns whether frames were waiting, which must now be
  // written.
  bool end() {
    if (std::exchange(frames_, 0) > 1) settle_bet();
    return std::exchange(gathering_, false);
  }
  // A frame has left that is too long to gather. Whatever follows it starts anew.
  void interrupt() { frames_ = 0; }

  [[nodiscard]] Clock::time_point last_write() const { return last_write_; }

 private:
  // A frame that comes later than this after the last write starts a new burst.
  static constexpr auto kGap = std::chrono::microseconds(50);
  static constexpr auto kLateEnd = std::chrono::microseconds(100);
  // What a frame and its bytes cost the program, with a wide margin.
  static constexpr auto kPerFrame = std::chrono::nanoseconds(500);
  static constexpr auto kPerByte = std::chrono::nanoseconds(1);
  // From here on, the system calls would cost more than a lost bet.
  static constexpr int kLongBurst = 64;
  static constexpr uint32_t kLowestPrice = 2;
  static constexpr uint32_t kHighestPrice = 128;

  void settle_bet() {
    if (Time::now() - last_write_ > kLateEnd + allowance_) {
      if (prompt_ends_needed_ == 0) price_ = std::min(2 * price_, kHighestPrice);
      prompt_ends_needed_ = price_;
      prompt_ends_ = 0;
    } else if (prompt_ends_needed_ != 0) {
      --prompt_ends_needed_;
    } else if (++prompt_ends_ == kHighestPrice) {
      price_ = kLowestPrice;
    }
  }

  Clock::time_point last_write_;
  // How long the frames since then may have taken to post.
  Clock::duration allowance_{};
  // In this burst, counted up to kLongBurst.
  int frames_ = 0;
  uint32_t prompt_ends_needed_ = 0;
  uint32_t prompt_ends_ = 0;
  uint32_t price_ = kLowestPrice;
  bool gathering_ = false;
};

using Burst = BasicBurst<>;

}  // namespace weft
