#pragma once

#include "base/event/poller.h"
#include "base/os/thread.h"

namespace weft {

// A poller that one thread of a tool runs by itself, with no lock and no progress thread.
class ToolPoller final : public Poller, private Waiter {
 public:
  // Does all that can be done now. Afterwards descriptor() turns readable when there is more.
  void run() noexcept {
    do {
      withdraw();
      for (sweep(); progress();) {
      }
    } while (!rest(*this));
  }
  void wait_for_work() { sleep_until_readable({descriptor()}, Clock::time_point::max()); }

 private:
  void wake() noexcept override {}
};

}  // namespace weft
