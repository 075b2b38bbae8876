#pragma once

#include <boost/intrusive/set_hook.hpp>
#include <chrono>
#include <cstdint>

#include "base/failure.h"
#include "base/list.h"
#include "base/os/descriptor.h"

namespace weft {

class Poller;
struct InPoller;

using Clock = std::chrono::steady_clock;
using TimerHook = boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

// Something that a poller runs: on every round while it is active, when its descriptor is ready, and
// when its timer expires. Everything here happens under the poller's lock. A task may destroy itself
// or any other from a callback, provided that the callback then returns without throwing.
class Task : public Listed<InPoller>, public TimerHook {
 public:
  explicit Task(Poller& poller) noexcept;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task();

  // A task changes pollers in two steps, each under one lock. In between it keeps its descriptor, its
  // timer and its debt, but nothing runs it and it may only be destroyed.
  virtual void leave_poller() noexcept;
  virtual void join_poller(Poller& poller) noexcept;

  [[nodiscard]] Poller& poller() const { return *poller_; }

 protected:
  // Each returns whether it found work.
  virtual bool poll() { return false; }
  virtual bool on_ready(uint32_t /*events*/) { return false; }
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
  // The epoll events for on_ready(), level-triggered. With none, not even a hang-up is reported.
  void watch(uint32_t events);
  // Events that get a round from the progress thread when the program is not calling.
  void alert_progress_thread_on(uint32_t events);

  void set_timer(Clock::duration delay);
  void cancel_timer() noexcept { TimerHook::unlink(); }
  [[nodiscard]] bool timer_set() const { return TimerHook::is_linked(); }

  // While any of its tasks owes work, the progress thread runs a poller that the program has left alone.
  void set_needs_progress(bool owing) noexcept {
    if (owing != needs_progress_) flip_needs_progress();
  }

 private:
  friend class Poller;

  void start_polling() noexcept;
  void flip_needs_progress() noexcept;
  void unregister_descriptor() noexcept;

  Poller* poller_;
  Descriptor fd_;
  uint32_t events_ = 0;
  uint32_t alerts_ = 0;
  bool active_ = false;
  bool needs_progress_ = false;
  bool timer_carried_ = false;
  Clock::time_point deadline_;
  // The list of active tasks.
  Task* next_active_ = nullptr;
  Task* previous_active_ = nullptr;
};

}  // namespace weft
