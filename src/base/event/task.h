#pragma once

#include <boost/intrusive/set_hook.hpp>

#include "base/failure.h"
#include "base/list.h"
#include "base/os/clock.h"
#include "base/os/watch_set.h"

namespace weft {

class Poller;
struct InPoller;

using TimerHook = boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

// Something that a poller runs: on every round while it is active, when its descriptor is ready, and
// when its timer expires. Everything here happens under the poller's lock. A task may destroy itself
// or any other from a callback, provided that the callback then returns without thrneeded.
class Task : public Listed<InPoller>, public TimerHook {
 public:
  explicit Task(Poller& poller) noexcept;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task();

  // A task changes pollers in two steps, each under one lock, and neither from a callback of its own. In
  // between it keeps its descriptor, its timer and its need for progress, but nothing runs it and it may only
  // be destroyed.
  virtual void leave_poller() noexcept;
  virtual void join_poller(Poller& poller) noexcept;

  [[nodiscard]] Poller& poller() const { return *poller_; }

 protected:
  // Each returns whether it found work.
  virtual bool poll() { return false; }
  virtual bool on_ready(Readiness /*events*/) { return false; }
  virtual void on_timer() {}
  // A thread wants to sleep. If the descriptor or the timer will announce all further work, deactivate.
  virtual void rest() {}
  // A callback threw, or the descriptor could not be watched in a new poller.
  virtual void on_failure(const Failure& failure) noexcept = 0;

  void activate() noexcept {
    if (!active_) start_polling();
  }
  void deactivate() noexcept;
  [[nodiscard]] bool active() const { return active_; }

  // Replaces the descriptor, unwatched.
  void set_descriptor(Descriptor fd) noexcept;
  [[nodiscard]] int descriptor() const { return fd_.get(); }
  // `events` are reported to on_ready(); with none, not even a hang-up is. Whenever one of `alerts` happens
  // anew, the progress thread runs one round, if the program is not running the poller.
  void watch(Readiness events, Readiness alerts = Readiness::kNone) {
    if (events != events_ || alerts != alerts_) change_watch(events, alerts);
  }

  void set_timer(Clock::duration delay);
  void cancel_timer() noexcept { TimerHook::unlink(); }
  [[nodiscard]] bool timer_set() const { return TimerHook::is_linked(); }

  // While any of its tasks needs progress, the progress thread runs a poller that the program has left alone.
  void set_needs_progress(bool needed) noexcept {
    if (needed != needs_progress_) flip_needs_progress();
  }

 private:
  friend class Poller;

  void change_watch(Readiness events, Readiness alerts);
  void start_polling() noexcept;
  void flip_needs_progress() noexcept;
  void unregister_descriptor() noexcept;

  Poller* poller_;
  Descriptor fd_;
  Readiness events_ = Readiness::kNone;
  Readiness alerts_ = Readiness::kNone;
  bool active_ = false;
  bool needs_progress_ = false;
  bool timer_carried_ = false;
  Clock::time_point deadline_;
  // The list of active tasks.
  Task* next_active_ = nullptr;
  Task* previous_active_ = nullptr;
};

}  // namespace weft
