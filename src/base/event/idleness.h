#pragma once

#include <algorithm>
#include <cstdint>

#include "base/os/clock.h"

namespace weft {

class Poller;

// For how long a thread has polled in vain, and when it should offer its processor to others.
//
// That belongs to the thread and not to a poller. Open MPI, for one, reads a busy queue and an idle one in
// turn: the idle one must then cost nanoseconds, and must not give the processor away.
//
// Nothing says whether a host has more ranks than processors, except how long a yield takes. If others ran
// and soon gave the processor back, they are waiting too, and spinning only holds them up. But a yield to a
// process that computes loses a whole time slice, so beside one the thread stays patient.
class Idleness {
 public:
  // In the effort of Poller::spend(). These are about 300 us and 0.6 us.
  static constexpr int kMostPatience = 32768;
  static constexpr int kLeastPatience = 64;

  static Idleness& of_this_thread();

  void note_work(const Poller& poller) {
    effort_ = 0;
    last_busy_ = &poller;
  }
  void note_effort(int effort) { effort_ += effort; }
  [[nodiscard]] bool has_just_worked() const { return effort_ == 0; }
  [[nodiscard]] bool is_busy_with_other_than(const Poller& poller) const {
    return last_busy_ != nullptr && last_busy_ != &poller;
  }

  [[nodiscard]] int patience() const { return patience_; }
  [[nodiscard]] bool should_yield() const { return effort_ > patience_; }
  // Whether other threads have lately been waiting for its processor.
  [[nodiscard]] bool shares_processor() const {
    return quick_yields_needed_ != 0 && has_switched_lately(Clock::now());
  }
  [[nodiscard]] bool has_switched_lately(Clock::time_point now) const { return now < last_switch_ + kLately; }

  // No lock may be held.
  void yield();
  void note_yield(Clock::duration took, Clock::time_point now) {
    if (took >= kShortestSwitch) {
      patience_ = took < kTimeSlice ? kLeastPatience : std::min(2 * patience_, kMostPatience);
      quick_yields_needed_ = kQuickYieldsOfProof;
      last_switch_ = now;
    } else if (quick_yields_needed_ != 0 && --quick_yields_needed_ == 0) {
      patience_ = kMostPatience;
    }
  }

 private:
  // A yield that takes less has let nobody else run.
  static constexpr auto kShortestSwitch = std::chrono::microseconds(2);
  static constexpr auto kTimeSlice = std::chrono::milliseconds(1);
  // The scheduler may return at once so many times although others wait.
  static constexpr int kQuickYieldsOfProof = 64;
  // A thread that no longer waits makes no yields, and so learns nothing new.
  static constexpr auto kLately = std::chrono::milliseconds(20);

  int64_t effort_ = 0;
  const Poller* last_busy_ = nullptr;
  Clock::time_point last_switch_;
  int patience_ = kMostPatience;
  int quick_yields_needed_ = 0;
};

}  // namespace weft
