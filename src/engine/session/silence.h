#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/os/clock.h"

namespace weft {

// How long a peer that owes us an answer has been silent, and when to wake its progress thread.
//
// A wake-up takes the peer's processor from its program for some microseconds, and is of no use if the peer
// is only waiting for a receive to be posted. So each one that brings no quick answer doubles our patience.
class Silence {
 public:
  // Longer than a peer that is in a call takes to copy a link's worth of data.
  static constexpr Clock::duration kLeastPatience = std::chrono::microseconds(40);
  static constexpr Clock::duration kMostPatience = 32 * kLeastPatience;

  // A peer gets `time_per_kib` more for what moved just before a silence.
  explicit Silence(Clock::duration time_per_kib) : time_per_kib_(time_per_kib) {}

  // Takes Link::traffic(), and returns for how long that has stayed the same.
  Clock::duration note(uint64_t traffic, Clock::time_point now) {
    if (traffic != traffic_) {
      if (std::exchange(awaits_quick_answer_, false)) patience_ = kLeastPatience;
      woken_ = false;
      const uint64_t moved = std::min(traffic - std::exchange(traffic_, traffic), kMostBuffered);
      backlog_ = time_per_kib_ * (moved >> 10);
      since_ = now;
    } else if (awaits_quick_answer_ && now - woken_at_ > kQuickAnswer) {
      awaits_quick_answer_ = false;
      patience_ = std::min(2 * patience_, kMostPatience);
    }
    return now - since_;
  }
  // Our own direct reads are no sign of the peer.
  void excuse(uint64_t bytes) { traffic_ += bytes; }

  // A sender that writes one message into our memory is silent, but not away. If we pulled its next one, it
  // would take that back in mid-copy and have to send it in frames.
  void note_copying(Clock::time_point now) { seen_copying_at_ = now; }
  [[nodiscard]] bool was_just_copying(Clock::time_point now) const {
    return now - seen_copying_at_ < kBetweenCopies;
  }

  // Any wake-up can be lost, or overtake the frames that it is about, so they never stop. But each wakes two
  // threads on both sides, so the next waits until the silence is four times as long. A day causes 14.
  static constexpr Clock::duration wake_up_after(Clock::duration last) { return 4 * last + kMostPatience; }
  // How long this silence may last before the next wake-up.
  [[nodiscard]] Clock::duration patience() const {
    return woken_ ? wake_up_after(woken_at_ - since_) : patience_ + backlog_;
  }
  void note_wake_up(Clock::time_point now) {
    awaits_quick_answer_ = !std::exchange(woken_, true);
    woken_at_ = now;
  }

 private:
  static constexpr Clock::duration kQuickAnswer = std::chrono::microseconds(150);
  static constexpr Clock::duration kBetweenCopies = std::chrono::microseconds(20);
  static constexpr uint64_t kMostBuffered = 4 << 20;

  Clock::duration time_per_kib_;
  Clock::duration backlog_{};
  uint64_t traffic_ = 0;
  Clock::time_point since_;
  Clock::duration patience_ = kLeastPatience;
  Clock::time_point woken_at_;
  Clock::time_point seen_copying_at_;
  // In this silence.
  bool woken_ = false;
  bool awaits_quick_answer_ = false;
};

}  // namespace weft
