#include "base/event/poller.h"

#include <algorithm>

#include "base/event/post_time.h"

namespace weft {

Task::Task(Poller& poller) noexcept : poller_(&poller) { poller.tasks_.push_back(*this); }

Task::~Task() {
  if (poller_ != nullptr) Task::leave_poller();
}

void Task::leave_poller() noexcept {
  unregister_descriptor();
  if (active_) poller_->remove_active(*this);
  if (needs_progress_) --poller_->tasks_needing_progress_;
  timer_carried_ = timer_set();
  cancel_timer();
  Listed<InPoller>::unlink();
  poller_ = nullptr;
}

void Task::join_poller(Poller& poller) noexcept {
  poller_ = &poller;
  poller.tasks_.push_back(*this);
  if (active_) poller.add_active(*this);
  if (needs_progress_) poller.count_need_for_progress();
  try {
    watch(std::exchange(events_, Readiness::kNone), std::exchange(alerts_, Readiness::kNone));
    if (timer_carried_) poller.schedule(*this);
  } catch (const std::exception&) {
    on_failure(Failure::current());
  }
}

void Task::start_polling() noexcept {
  active_ = true;
  poller_->add_active(*this);
}

void Task::deactivate() noexcept {
  if (std::exchange(active_, false)) poller_->remove_active(*this);
}

void Task::unregister_descriptor() noexcept {
  if (events_ != Readiness::kNone) poller_->forget(*this);
  if (alerts_ != Readiness::kNone) poller_->forget_alert(fd_.get());
}

void Task::set_descriptor(Descriptor fd) noexcept {
  unregister_descriptor();
  events_ = alerts_ = Readiness::kNone;
  fd_ = std::move(fd);
}

// The poller must hear of an event before the progress thread does, which would otherwise find nothing to do
// and not come again. So the poller is the later of the two to start watching.
void Task::change_watch(Readiness events, Readiness alerts) {
  constexpr Readiness kNone = Readiness::kNone;
  const bool alerts_begin = alerts_ == kNone && alerts != kNone;
  if (events_ != kNone && (events == kNone || alerts_begin)) {
    poller_->forget(*this);
    events_ = kNone;
  }
  if (alerts != alerts_) {
    alerts == kNone ? poller_->forget_alert(fd_.get()) : poller_->add_alert(fd_.get(), alerts);
    alerts_ = alerts;
  }
  if (events != events_) {
    poller_->watched().watch(fd_.get(), events, this);
    events_ = events;
  }
}

void Task::set_timer(Clock::duration delay) {
  cancel_timer();
  deadline_ = Clock::now() + delay;
  poller_->schedule(*this);
}

void Task::flip_needs_progress() noexcept {
  needs_progress_ = !needs_progress_;
  if (needs_progress_) {
    poller_->count_need_for_progress();
  } else {
    --poller_->tasks_needing_progress_;
  }
}

void Poller::report_failure(Task& task) noexcept { task.on_failure(Failure::current()); }

// Effort says nothing about the time between the program's calls. One that spins reads the clock only now
// and then; one that calls rarely sweeps every time.
bool Poller::time_has_passed() noexcept {
  const bool passed = PostTime::read_clock() != swept_at_;
  until_clock_ = passed ? 0 : 16;
  return passed;
}

bool Poller::sweep() noexcept {
  bool worked = false;
  if (watched_) {
    std::array<WatchSet::Event, WatchSet::kMostEvents> events;
    for (pending_ = watched_->wait(events, 0); !pending_.empty();) {
      const WatchSet::Event event = pending_.front();
      pending_ = pending_.subspan(1);
      if (event.cookie == this) {
        worked |= run_timers();
      } else if (auto* task = static_cast<Task*>(event.cookie)) {
        worked |= run(*task, [&] { return task->on_ready(event.readiness); });
      }
    }
  }
  swept_at_ = PostTime::read_clock();
  idle_effort_ = worked ? 0 : idle_effort_ + kSystemCall + (pause_ - until_sweep_);
  should_yield_ = idle_effort_ > kEffortBeforeYielding;
  // A poller that yields does so often: the peer that it waits for may need this very processor.
  pause_ = worked || should_yield_ ? kShortestPause : std::min(2 * pause_, kLongestPause);
  until_sweep_ = pause_;
  return worked;
}

bool Poller::rest(Waiter& waiter) noexcept {
  for (Task* task = first_active_; task != nullptr; task = next_to_poll_) {
    next_to_poll_ = task->next_active_;
    run(*task, [task] {
      task->rest();
      return false;
    });
  }
  if (active_count_ != 0) return false;
  sleepers_.add(waiter);
  return true;
}

void Poller::absorb(Poller& other) noexcept {
  while (!other.tasks_.empty()) {
    Task& task = other.tasks_.front();
    task.Task::leave_poller();
    task.Task::join_poller(*this);
  }
  other.sleepers_.wake_all();
}

void Poller::close_descriptors() noexcept {
  sleepers_.wake_all();
  watched_.reset();
  alarm_.reset();
  alarm_time_ = Clock::time_point::max();
}

// At the front, so that a task that reactivates itself cannot keep one round going for ever.
void Poller::add_active(Task& task) noexcept {
  task.previous_active_ = nullptr;
  task.next_active_ = first_active_;
  if (first_active_ != nullptr) first_active_->previous_active_ = &task;
  first_active_ = &task;
  ++active_count_;
  sleepers_.wake_all();
}

void Poller::remove_active(Task& task) noexcept {
  if (next_to_poll_ == &task) next_to_poll_ = task.next_active_;
  if (task.next_active_ != nullptr) task.next_active_->previous_active_ = task.previous_active_;
  (task.previous_active_ != nullptr ? task.previous_active_->next_active_ : first_active_) =
      task.next_active_;
  --active_count_;
}

void Poller::count_need_for_progress() noexcept {
  if (tasks_needing_progress_++ == 0) on_progress_needed();
}

const WatchSet& Poller::watched() {
  if (!watched_) watched_.emplace();
  return *watched_;
}

void Poller::forget(Task& task) noexcept {
  watched_->forget(task.descriptor());
  for (WatchSet::Event& event : pending_) {
    if (event.cookie == &task) event.cookie = nullptr;
  }
}

void Poller::schedule(Task& task) {
  if (!alarm_) {
    Alarm alarm;
    watched().watch(alarm.descriptor(), Readiness::kReadable, this);
    alarm_ = std::move(alarm);
  }
  timers_.insert(task);
  if (task.deadline_ < alarm_time_) set_alarm(task.deadline_);
}

void Poller::set_alarm(Clock::time_point when) noexcept {
  alarm_time_ = when;
  alarm_->set(when);
}

bool Poller::run_timers() noexcept {
  bool worked = false;
  for (const auto now = Clock::now(); !timers_.empty() && timers_.begin()->deadline_ <= now;) {
    Task& task = *timers_.begin();
    task.cancel_timer();
    worked = run(task, [&] {
      task.on_timer();
      return true;
    });
  }
  set_alarm(timers_.empty() ? Clock::time_point::max() : timers_.begin()->deadline_);
  return worked;
}

}  // namespace weft
