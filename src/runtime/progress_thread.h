#pragma once

#include <mutex>
#include <vector>

#include "base/os/doorbell.h"
#include "runtime/inspection.h"
#include "runtime/reports/courier.h"
#include "runtime/worker.h"

namespace weft {

// The process's one thread for communication. It runs a worker that needs progress while the program is not
// running it, and otherwise stays out of the way: it blocks every signal, only try-locks, ticks while some
// worker has needed progress lately, and then sleeps. It also owns the workers.
class ProgressThread {
 public:
  // Starts it on first use, and anew in a forked child.
  static ProgressThread& instance();
  // Sends what was accepted, waiting for slow peers no longer than the setting allows.
  static void finish_before_exit() noexcept;

  // A new or recycled worker, which the caller must give a member.
  Worker& unused_worker();
  // Has a Courier take it to `weft run`. A worker's lock may be held.
  void send_report(std::string report);
  Inspection& inspection() { return inspection_; }
  // Held by whoever locks two workers.
  std::mutex& merge_mutex() { return merge_mutex_; }

 private:
  class Record;
  struct Requesting;
  struct Visited;
  // When a worker needs its next visit.
  enum class Next { kAtOnce, kAtNextTick, kOnRequest };

  explicit ProgressThread(unsigned generation);

  // Any thread may call these two.
  void request_visit(Record& record) noexcept;
  void recycle(Record& record) noexcept;

  [[noreturn]] void run() noexcept;
  // Waits until a worker asks for a visit, an alert comes or `deadline` passes.
  void take_requests(Clock::time_point deadline) noexcept;
  void start_visiting(Record& record) noexcept;
  Next visit(Record& record) noexcept;
  static void answer_call(Record& record) noexcept;
  Next serve(Record& record, bool program_active) noexcept;

  const unsigned generation_;
  // The lingering links that a forked child inherited. They never end there, so exit does not wait for them.
  const size_t inherited_lingering_;
  WatchSet watched_;
  Doorbell bell_;
  Inspection inspection_{watched_};
  std::mutex merge_mutex_;
  // The couriers' own, so that the program's calls do not poll their sockets. It has no member, so nothing
  // merges or recycles it, and its lock comes after any other worker's. Null unless reports are wanted.
  Worker* couriers_worker_ = nullptr;
  Courier::Fleet couriers_;

  std::mutex mutex_;
  std::vector<Record*> records_;
  // It has room for all, so recycling cannot fail.
  std::vector<Record*> unused_;
  List<Record, Requesting> requesting_;

  // Only the thread itself touches this.
  List<Record, Visited> visited_;
};

}  // namespace weft
