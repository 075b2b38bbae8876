// When links over sockets read. When they write is in burst.h.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/os/clock.h"

namespace weft {

// A hot socket is read on every round, without waiting for a sweep. That costs a system call each time, so
// only a few sockets may be hot, and an idle one soon stops being so.
inline constexpr uint32_t kPollsBeforeCooling = 4096;
inline constexpr size_t kMostHotSockets = 4;

// Lets a hot socket sit out the rounds in which a read would do more harm than good.
template <class Time = Clock>
class BasicReadPacer {
 public:
  [[nodiscard]] bool due() const { return next_read_ == Clock::time_point() || Time::now() >= next_read_; }

  // `in_frame` says that the read ended in the middle of one.
  void on_read(size_t bytes, bool in_frame) {
    streamed_ = in_frame ? streamed_ + bytes : 0;
    on_write();
    if (streamed_ >= kLongStream) next_read_ = Time::now() + kPauseInStream;
  }
  void on_empty_read() {
    if (empty_reads_ < kPromptReads) return void(++empty_reads_);
    const Clock::time_point now = Time::now();
    if (silent_since_ == Clock::time_point()) silent_since_ = now;
    next_read_ = now + std::min<Clock::duration>((now - silent_since_) / kSilencePerPause, kLongestPause);
  }
  // An answer may come soon.
  void on_write() {
    empty_reads_ = 0;
    silent_since_ = next_read_ = {};
  }

 private:
  // Each read takes the socket from the kernel's receiving side, and may send a window update. So in a long
  // stream a reader that has caught up pauses.
  static constexpr size_t kLongStream = size_t{512} << 10;
  static constexpr auto kPauseInStream = std::chrono::microseconds(12);
  // Once a round trip has passed in silence, the program may be testing between short steps of its own, each
  // of which would pay for a system call. A pause is a small part of the silence so far, and so of any
  // latency.
  static constexpr uint32_t kPromptReads = 64;
  static constexpr int kSilencePerPause = 32;
  static constexpr auto kLongestPause = std::chrono::microseconds(4);

  size_t streamed_ = 0;
  uint32_t empty_reads_ = 0;
  // When the prompt reads had all been empty.
  Clock::time_point silent_since_;
  // Unset while every round reads.
  Clock::time_point next_read_;
};

using ReadPacer = BasicReadPacer<>;

}  // namespace weft
