#pragma once

#include <algorithm>

#include "base/os/clock.h"

namespace weft {

// Decides whether a frame may wait for those that follow it, so that they share a system call and a packet.
//
// The first frame after a pause leaves at once. Gathering those that follow is a bet that the program will
// make a progress call right after its last post. One that posts a few and then computes loses it, and its
// frames wait a millisecond for the progress thread. So a loss stops the gathering, until the program has
// ended several bursts promptly; and each further loss asks for more of them.
class Burst {
 public:
  // For each frame that is posted. `bytes` is its size.
  bool may_gather(size_t bytes) {
    // What a frame and its bytes cost the program, with a wide margin.
    allowance_ += kPerFrame + kPerKiB * static_cast<int>(bytes >> 10);
    if (gathering_) return true;
    if (frames_ != 0 && Clock::now() - last_write_ >= kGap) end();
    return gathering_ = frames_++ != 0 && prompt_ends_needed_ == 0;
  }

  void on_write() {
    last_write_ = Clock::now();
    allowance_ = {};
    gathering_ = false;
  }
  // Whether frames are waiting for the next round.
  [[nodiscard]] bool gathering() const { return gathering_; }

  // A round has come, or a frame after a pause. It must be called before what was gathered is written.
  void end() {
    if (std::exchange(frames_, 0) < 2) return;
    if (Clock::now() - last_write_ > kLateEnd + allowance_) {
      if (prompt_ends_needed_ == 0) price_ = std::min(2 * price_, kHighestPrice);
      prompt_ends_needed_ = price_;
      prompt_ends_ = 0;
    } else if (prompt_ends_needed_ != 0) {
      --prompt_ends_needed_;
    } else if (++prompt_ends_ == kHighestPrice) {
      price_ = kLowestPrice;
    }
  }

 private:
  // A frame that comes later than this after the last write starts a new burst.
  static constexpr auto kGap = std::chrono::microseconds(50);
  static constexpr auto kLateEnd = std::chrono::microseconds(100);
  static constexpr auto kPerFrame = std::chrono::nanoseconds(500);
  static constexpr auto kPerKiB = std::chrono::nanoseconds(1000);
  static constexpr uint32_t kLowestPrice = 2;
  static constexpr uint32_t kHighestPrice = 128;

  Clock::time_point last_write_;
  // How long the frames since then may have taken to post.
  Clock::duration allowance_{};
  // In this burst, but for those that were gathered behind another.
  uint32_t frames_ = 0;
  uint32_t prompt_ends_needed_ = 0;
  uint32_t prompt_ends_ = 0;
  uint32_t price_ = kLowestPrice;
  bool gathering_ = false;
};

}  // namespace weft
