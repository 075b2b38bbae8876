#pragma once

#include "base/list.h"

namespace weft {

struct OnSubject;
struct OnPoller;

// A thread that sleeps, or is about to, without holding its lock. It is listed with the subject that it
// waits for, such as a completion queue, and with the poller that serves that subject; news from either wakes
// it, once.
class Waiter : public Listed<OnSubject>, public Listed<OnPoller> {
 public:
  void withdraw() {
    Listed<OnSubject>::unlink();
    Listed<OnPoller>::unlink();
  }
  virtual void wake() noexcept = 0;

 protected:
  ~Waiter() = default;
};

template <class Tag>
class Waiters {
 public:
  void add(Waiter& waiter) {
    waiter.Listed<Tag>::unlink();
    waiters_.push_back(waiter);
  }
  [[nodiscard]] bool empty() const { return waiters_.begin() == waiters_.end(); }
  [[gnu::always_inline]] void wake_all() noexcept {
    if (!empty()) [[unlikely]]
      wake_each();
  }

 private:
  [[gnu::noinline]] void wake_each() noexcept {
    while (!waiters_.empty()) {
      Waiter& waiter = waiters_.front();
      waiter.withdraw();
      waiter.wake();
    }
  }

  List<Waiter, Tag> waiters_;
};

}  // namespace weft
