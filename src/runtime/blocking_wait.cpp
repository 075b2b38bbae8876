#include "runtime/blocking_wait.h"

namespace weft {
namespace {

// An answer that comes within this time is cheaper to spin for than to be woken by.
constexpr auto kSpin = std::chrono::microseconds(25);

}  // namespace

// One thread's use of a sleeper, from its first sleep until its wait ends.
class BlockingWait::BorrowedSleeper {
 public:
  explicit BorrowedSleeper(BlockingWait& owner) : owner_(owner) {}
  BorrowedSleeper(const BorrowedSleeper&) = delete;
  BorrowedSleeper& operator=(const BorrowedSleeper&) = delete;
  ~BorrowedSleeper() {
    if (held_.empty()) return;
    const WorkerLock lock(owner_);
    withdraw();
    owner_.idle_sleepers_.splice(owner_.idle_sleepers_.end(), held_);
  }

  // Both need the lock.
  void withdraw() {
    if (!held_.empty()) held_.front().withdraw();
  }
  Sleeper& sleeper() {
    auto& idle = owner_.idle_sleepers_;
    if (held_.empty() && !idle.empty()) held_.splice(held_.end(), idle, idle.begin());
    return held_.empty() ? held_.emplace_back() : held_.front();
  }

 private:
  BlockingWait& owner_;
  std::list<Sleeper> held_;
};

bool BlockingWait::arm(Worker& worker, Sleeper& sleeper) {
  sleeper.withdraw();
  if (std::exchange(sleeper.rung, false)) sleeper.bell.clear();
  // This comes first, because a task that is put to rest may complete something.
  waiters().add(sleeper);
  return worker.rest(sleeper) && !sleeper.rung;
}

BlockingWait::Outcome BlockingWait::wait(const Deadline& deadline, const std::function<bool()>& ready) {
  BorrowedSleeper borrowed(*this);
  auto spin_until = Clock::now() + kSpin;
  // A wait that has no time at all still asks the kernel once.
  for (bool must_sweep = deadline.passed(), interrupted = false;;) {
    int worker_descriptor = -1;
    int bell = -1;
    {
      const WorkerLock lock(*this);
      Worker& worker = lock.worker();
      borrowed.withdraw();
      const bool swept = std::exchange(must_sweep, false) && worker.sweep();
      const bool worked = worker.progress() || swept;
      if (ready()) return Outcome::kReady;
      if (interrupted) return Outcome::kInterrupted;
      if (deadline.passed()) return Outcome::kTimedOut;
      if (worked) spin_until = Clock::now() + kSpin;
      if (Clock::now() < spin_until || !arm(worker, borrowed.sleeper())) continue;
      worker_descriptor = worker.descriptor();
      bell = borrowed.sleeper().bell.descriptor();
    }
    interrupted = sleep_until_readable({worker_descriptor, bell}, deadline.time()) == Wakening::kSignal;
    must_sweep = true;
  }
}

bool BlockingWait::prepare_sleep(const std::function<bool()>& ready) {
  const WorkerLock lock(*this);
  Worker& worker = lock.worker();
  Sleeper& sleeper = exported(worker).sleeper;
  worker.sweep();
  worker.progress();
  return !ready() && arm(worker, sleeper);
}

int BlockingWait::descriptor() {
  const WorkerLock lock(*this);
  return exported(lock.worker()).watched.descriptor();
}

BlockingWait::Exported& BlockingWait::exported(Worker& worker) {
  if (!exported_) exported_.emplace(Exported{});  // clang takes it for not default-constructible
  if (exported_->worker_descriptor < 0) {
    exported_->watched.watch(exported_->sleeper.bell.descriptor(), Readiness::kReadable);
    exported_->watched.watch(worker.descriptor(), Readiness::kReadable);
    exported_->worker_descriptor = worker.descriptor();
  }
  return *exported_;
}

void BlockingWait::on_new_worker(Worker& worker) noexcept {
  if (!exported_) return;
  exported_->watched.forget(std::exchange(exported_->worker_descriptor, -1));
  try {
    exported(worker);
  } catch (const std::exception&) {
    // The next fi_trywait tries again, and reports it.
    exported_->sleeper.wake();
  }
}

void BlockingWait::stop() noexcept {
  {
    const WorkerLock lock(*this);
    exported_.reset();
  }
  leave();
}

}  // namespace weft
