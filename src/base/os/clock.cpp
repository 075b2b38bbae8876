#include "base/os/clock.h"

#include <sys/timerfd.h>

#include <ctime>

namespace weft {

Clock::time_point coarse_now() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Clock::time_point(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

Alarm::Alarm() : fd_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "cannot create a timer") {}

void Alarm::set(Clock::time_point when) const noexcept {
  itimerspec setting{};
  if (when != Clock::time_point::max()) {
    const auto nanoseconds = std::chrono::nanoseconds(when.time_since_epoch()).count();
    setting.it_value = {.tv_sec = nanoseconds / std::nano::den, .tv_nsec = nanoseconds % std::nano::den};
  }
  timerfd_settime(fd_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace weft
