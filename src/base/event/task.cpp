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
  if (needs_progress_) --poller_->needy_tasks_;
  timer_carried_ = timer_set();
  cancel_timer();
  Listed<InPoller>::unlink();
  poller_ = nullptr;
}

void Task::join_poller(Poller& poller) noexcept {
  poller_ = &poller;
  poller.tasks_.push_back(*this);
  if (active_) poller.add_active(*this);
  if (needs_progress_) poller.add_needy_task();
  try {
    const uint32_t events = std::exchange(events_, 0);
    alert_progress_thread_on(std::exchange(alerts_, 0));
    watch(events);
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
  if (events_ != 0) poller_->forget(*this);
  if (alerts_ != 0) poller_->forget_alert(fd_.get());
}

void Task::set_descriptor(Descriptor fd) noexcept {
  unregister_descriptor();
  events_ = alerts_ = 0;
  fd_ = std::move(fd);
}

void Task::watch(uint32_t events) {
  if (events == events_) return;
  if (events == 0) {
    poller_->forget(*this);
  } else {
    poller_->epoll().watch(fd_.get(), events, this);
  }
  events_ = events;
}

void Task::alert_progress_thread_on(uint32_t events) {
  if (events == alerts_) return;
  if (events == 0) {
    poller_->forget_alert(fd_.get());
  } else {
    poller_->add_alert(fd_.get(), events);
  }
  alerts_ = events;
  // Linux tells a descriptor's watchers one by one, the newest first. That must be the poller: a progress
  // thread that was told earlier could find nothing there yet, and it comes only once.
  if (alerts_ != 0 && events_ != 0) {
    poller_->forget(*this);
    watch(std::exchange(events_, 0));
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
    poller_->add_needy_task();
  } else {
    --poller_->needy_tasks_;
  }
}

}  // namespace weft
