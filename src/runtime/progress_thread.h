#pragma once

#include <mutex>
#include <vector>

#include "base/os/doorbell.h"
#include "runtime/inspection.h"
#include "runtime/worker.h"

namespace weft {

// The process's one background thread. It runs a worker that owes work while the program is not running
// it, and otherwise stays out of the way: it blocks every signal, only try-locks, ticks while there are
// recent debts, and then parks. It also keeps the workers.
class ProgressThread {
 public:
  // Starts it on first use, and anew in a forked child.
  static ProgressThread& instance();
  // Sends what was accepted, waiting for slow peers no longer than the setting allows.
  static void finish_before_exit() noexcept;

  Worker& hire();
  void recycle(Worker& worker) noexcept;
  // Every worker there has ever been.
  std::vector<Worker*> workers();
  Inspection& inspection() { return inspection_; }
  std::mutex& merge_mutex() { return merge_mutex_; }

  void attend(Worker& worker) noexcept;
  void add_alert(Worker& worker, int fd, uint32_t events);
  void forget_alert(int fd) noexcept { epoll_.forget(fd); }

 private:
  // When a worker needs its next visit.
  enum class Next { kAtOnce, kAtNextTick, kWhenCalled };

  explicit ProgressThread(unsigned generation);

  [[noreturn]] void run() noexcept;
  // Waits until a worker calls, an alert comes or `deadline` passes.
  void take_calls(Clock::time_point deadline) noexcept;
  Next visit(Worker& worker) noexcept;
  Next serve(Worker& worker, bool program_active) noexcept;

  const unsigned generation_;
  // Farewells that a forked child inherited, and will never see through.
  const size_t inherited_farewells_;
  Epoll epoll_;
  Doorbell bell_;
  Inspection inspection_{epoll_};
  std::mutex merge_mutex_;

  std::mutex mutex_;
  std::vector<Worker*> workers_;
  // It has room for all, so recycling cannot fail.
  std::vector<Worker*> unused_;
  List<Worker, Calling> calling_;

  // Only the progress thread's thread touches this.
  List<Worker, Visited> visited_;
};

}  // namespace weft
