#pragma once

#include <array>
#include <atomic>
#include <boost/intrusive/set.hpp>
#include <optional>

#include "base/event/task.h"
#include "base/event/waiter.h"
#include "base/os/watch_set.h"

namespace weft {

// Runs tasks. A round polls the active ones directly; now and then it also sweeps, which is asking the
// kernel about descriptors and timers. A poller whose tasks have neither makes no system call.
class Poller {
 public:
  // Work is measured in effort, whose unit is one empty poll of shared memory. This is the effort of a system
  // call.
  static constexpr int kSystemCall = 64;

  Poller() = default;
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  virtual ~Poller() = default;

  // One round. Returns whether any task found work.
  [[gnu::always_inline]] bool progress() noexcept {
    rounds_.store(rounds_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    bool worked = false;
    for (Task* task = first_active_; task != nullptr; task = next_to_poll_) {
      next_to_poll_ = task->next_active_;
      worked |= run(*task, [task] { return task->poll(); });
    }
    if (worked) idle_effort_ = 0;
    spend(worked ? kWorkingRound : static_cast<int>(active_count_));
    if (until_sweep_ <= 0 || active_count_ == 0 || (!worked && --until_clock_ <= 0 && time_has_passed()))
      worked |= sweep();
    return worked;
  }

  // Runs the tasks whose descriptors are ready or whose timers have expired.
  bool sweep() noexcept;
  // Tasks report costly polls here, so that sweeps do not become rare in real time.
  void spend(int effort) { until_sweep_ -= effort; }

  // Prepares for sleep. On success descriptor() turns readable when there is work, and `waiter` is
  // woken if another thread's call changes that.
  bool rest(Waiter& waiter) noexcept;
  int descriptor() { return watched().descriptor(); }

  // Takes over every task of `other`.
  void absorb(Poller& other) noexcept;

  // Whether the rounds have found nothing for so long that the processor should be offered to others.
  // Says so once for each sweep.
  bool should_yield() { return std::exchange(should_yield_, false); }
  // May be read without the lock, to see whether anyone is driving this poller.
  [[nodiscard]] uint32_t rounds() const { return rounds_.load(std::memory_order_relaxed); }
  [[nodiscard]] size_t active_count() const { return active_count_; }
  [[nodiscard]] bool needs_progress() const { return tasks_needing_progress_ != 0; }
  [[nodiscard]] List<Task, InPoller>& tasks() { return tasks_; }

 protected:
  // For the progress thread: the first task has begun to need progress, or a task asks for a round whenever
  // something new happens to its descriptor.
  virtual void on_progress_needed() noexcept {}
  virtual void add_alert(int /*fd*/, Readiness /*events*/) {}
  virtual void forget_alert(int /*fd*/) noexcept {}

  // Only when no task is left.
  void close_descriptors() noexcept;

 private:
  friend class Task;

  // The effort of a round that found work.
  static constexpr int kWorkingRound = 8;
  // The pause between sweeps doubles while they find nothing.
  static constexpr int kShortestPause = kSystemCall;
  static constexpr int kLongestPause = 64 * kSystemCall;
  // After this much effort in vain, about 300 us, the processor is offered to others.
  static constexpr int64_t kEffortBeforeYielding = int64_t{8} * kLongestPause;

  struct EarlierDeadline {
    bool operator()(const Task& left, const Task& right) const { return left.deadline_ < right.deadline_; }
  };

  template <class Callback>
  [[gnu::always_inline]] static bool run(Task& task, Callback callback) noexcept {
    try {
      return callback();
    } catch (const std::exception&) {
      report_failure(task);
      return true;
    }
  }
  [[gnu::cold]] static void report_failure(Task& task) noexcept;

  bool time_has_passed() noexcept;
  void add_active(Task& task) noexcept;
  void remove_active(Task& task) noexcept;
  void count_need_for_progress() noexcept;
  const WatchSet& watched();
  void forget(Task& task) noexcept;
  void schedule(Task& task);
  void set_alarm(Clock::time_point when) noexcept;
  bool run_timers() noexcept;

  Task* first_active_ = nullptr;
  Task* next_to_poll_ = nullptr;
  size_t active_count_ = 0;
  std::atomic<uint32_t> rounds_ = 0;
  int until_sweep_ = 0;
  int until_clock_ = 0;
  int pause_ = kShortestPause;
  bool should_yield_ = false;
  int64_t idle_effort_ = 0;
  Clock::time_point swept_at_;
  size_t tasks_needing_progress_ = 0;
  Waiters<OnPoller> sleepers_;

  List<Task, InPoller> tasks_;
  std::optional<WatchSet> watched_;
  // The events of the sweep in progress that have not been handled yet.
  std::span<WatchSet::Event> pending_;
  boost::intrusive::multiset<Task, boost::intrusive::base_hook<TimerHook>,
                             boost::intrusive::compare<EarlierDeadline>,
                             boost::intrusive::constant_time_size<false>>
      timers_;
  std::optional<Alarm> alarm_;
  Clock::time_point alarm_time_ = Clock::time_point::max();
};

}  // namespace weft
