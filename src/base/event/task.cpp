#include "base/event/task.h"

#include "base/event/poller.h"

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

}  // namespace weft
