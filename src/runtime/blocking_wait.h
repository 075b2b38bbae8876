#pragma once

#include <functional>
#include <list>
#include <optional>

#include "base/os/doorbell.h"
#include "runtime/worker.h"

namespace weft {

// A point in time from the API's milliseconds, where a negative number means never.
class Deadline {
 public:
  explicit Deadline(int milliseconds)
      : time_(milliseconds < 0 ? Clock::time_point::max()
                               : Clock::now() + std::chrono::milliseconds(milliseconds)) {}

  [[nodiscard]] bool passed() const { return Clock::now() >= time_; }
  // As poll() takes it.
  [[nodiscard]] int milliseconds_left() const;

 private:
  Clock::time_point time_;
};

// These two are the library's cancellation points, so no lock may be held.
//
// Offers the processor to other threads.
void yield_processor();
// Sleeps until one of `descriptors` is readable or the deadline passes. False if a signal came first.
bool sleep_on(std::initializer_list<int> descriptors, const Deadline& deadline);

// A member that threads poll and sleep on: a completion queue or a counter.
class BlockingWait : public WorkerMember {
 public:
  enum class Outcome { kReady, kTimedOut, kInterrupted };

  // Makes progress until `ready()` holds. That runs under the lock, which is free while the thread sleeps.
  Outcome wait(int timeout, const std::function<bool()>& ready);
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
    Epoll epoll;
    int worker_descriptor = -1;
  };
  class Lease;

  bool arm(Worker& worker, Sleeper& sleeper);
  Exported& exported(Worker& worker);
  void on_new_worker(Worker& worker) noexcept override;

  // Each sleeping thread has a bell of its own, so that none can swallow another's ring.
  std::list<Sleeper> idle_sleepers_;
  std::optional<Exported> exported_;
};

}  // namespace weft
