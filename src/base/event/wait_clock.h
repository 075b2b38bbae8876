#pragma once

#include <cstdint>
#include <utility>

#include "base/os/clock.h"

namespace weft {

// Measures for how long a program has been polling, or sleeping, in vain. It is read only at sweeps, so a
// wait of less than some tens of microseconds goes unseen, and the data path pays nothing.
class WaitClock {
 public:
  // A sweep by the program, whose poller has made so many `rounds` in all.
  void on_sweep(bool found_work, uint32_t rounds) {
    if (!found_work) return catch_up(rounds);
    waited_ = {};
    running_ = asleep_ = false;
  }
  void on_sleep(uint32_t rounds) {
    catch_up(rounds);
    asleep_ = true;
  }

  [[nodiscard]] bool running() const { return running_; }
  // Ends the wait and returns its length. The time since the last sweep is known only to the program's
  // thread.
  Clock::duration stop(bool on_programs_thread, uint32_t rounds) {
    if (on_programs_thread || asleep_) catch_up(rounds);
    running_ = asleep_ = false;
    return std::exchange(waited_, {});
  }

 private:
  // A program that uses more for each round is computing, and only looks in now and then. Processor time
  // decides, since one that waits may yield or be preempted for long.
  static constexpr auto kMostTimePerRound = std::chrono::microseconds(20);

  void catch_up(uint32_t rounds) {
    const auto now = Clock::now();
    const Clock::duration used = thread_processor_time();
    const uint32_t made = rounds - std::exchange(rounds_, rounds);
    const bool polled = used - std::exchange(used_, used) <= kMostTimePerRound * made;
    waited_ = running_ && (polled || asleep_) ? waited_ + (now - read_at_) : Clock::duration{};
    read_at_ = now;
    running_ = true;
    asleep_ = false;
  }

  bool running_ = false;
  bool asleep_ = false;
  uint32_t rounds_ = 0;
  Clock::time_point read_at_;
  Clock::duration used_{};
  Clock::duration waited_{};
};

}  // namespace weft
