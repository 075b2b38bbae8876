#pragma once

#include <functional>
#include <list>
#include <optional>

#include "base/os/doorbell.h"
#include "base/os/thread.h"
#include "runtime/worker_member.h"

namespace weft {

// A point in time from the API's milliseconds, where a negative number means never.
class Deadline {
 public:
  explicit Deadline(int milliseconds)
      : time_(milliseconds < 0 ? Clock::time_point::max()
                               : Clock::now() + std::chrono::milliseconds(milliseconds)) {}

  [[nodiscard]] bool passed() const { return Clock::now() >= time_; }
  [[nodiscard]] Clock::time_point time() const { return time_; }

 private:
  Clock::time_point time_;
};

// A member that threads poll and sleep on: a completion queue or a counter.
class BlockingWait : public WorkerMember {
 public:
  enum class Outcome { kReady, kTimedOut, kInterrupted };

  // Makes progress until `ready()` holds. That runs under the lock, which is free while the thread sleeps.
  Outcome wait(const Deadline& deadline, const std::function<bool()>& ready);
  // For a program that sleeps by itself. True if `ready()` does not hold and descriptor() will be readable
  // as soon as it may.
  bool prepare_sleep(const std::function<bool()>& ready);
  int descriptor();

 protected:
  explicit BlockingWait(WorkerMember* companion) : WorkerMember(companion) {}
  // A derived class calls stop() before it destroys its waiters.
  ~BlockingWait() = default;
  void stop() noexcept;

  // Those who are woken when `ready()` may have changed.
  virtual Waiters<OnSubject>& waiters() = 0;

 private:
  struct Sleeper final : Waiter {
    void wake() noexcept override {
      rung = true;
      bell.ring();
    }

    Doorbell bell;
    bool rung = false;
  };
  // What a program's own sleep needs.
  struct Exported {
    Sleeper sleeper;
    WatchSet watched;
    int worker_descriptor = -1;
  };
  class BorrowedSleeper;

  bool arm(Worker& worker, Sleeper& sleeper);
  Exported& exported(Worker& worker);
  void on_new_worker(Worker& worker) noexcept override;

  // Each sleeping thread has a bell of its own, so that none clears a wake-up meant for another.
  std::list<Sleeper> idle_sleepers_;
  std::optional<Exported> exported_;
};

}  // namespace weft
