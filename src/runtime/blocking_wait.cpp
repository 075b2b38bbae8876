#include "runtime/blocking_wait.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>

#include <cerrno>

namespace weft {
namespace {

// An answer that comes within this time is cheaper to spin for than to be woken by.
constexpr auto kSpin = std::chrono::microseconds(25);

}  // namespace

int Deadline::milliseconds_left() const {
  if (time_ == Clock::time_point::max()) return -1;
  return static_cast<int>(
      std::max<int64_t>(0, std::chrono::ceil<std::chrono::milliseconds>(time_ - Clock::now()).count()));
}

void yield_processor() {
  sched_yield();
  pthread_testcancel();
}

bool sleep_on(std::initializer_list<int> descriptors, const Deadline& deadline) {
  std::array<pollfd, 2> watched{};
  size_t count = 0;
  for (const int fd : descriptors) watched.at(count++) = {.fd = fd, .events = POLLIN};
  const int milliseconds = deadline.milliseconds_left();
  const timespec limit{.tv_sec = milliseconds / 1000, .tv_nsec = milliseconds % 1000 * 1'000'000L};
  // Not poll(), which base/os/uncancellable.cpp shields.
  return ppoll(watched.data(), count, milliseconds < 0 ? nullptr : &limit, nullptr) >= 0 || errno != EINTR;
}

// One thread's use of a sleeper, from its first sleep until its wait ends.
class BlockingWait::Lease {
 public:
  explicit Lease(BlockingWait& owner) : owner_(owner) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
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
  // First, because coming to rest can itself complete something.
  waiters().add(sleeper);
  return worker.rest(sleeper) && !sleeper.rung;
}

BlockingWait::Outcome BlockingWait::wait(int timeout, const std::function<bool()>& ready) {
  const Deadline deadline(timeout);
  Lease lease(*this);
  auto spin_until = Clock::now() + kSpin;
  for (bool slept = false, interrupted = false;;) {
    int worker_descriptor = -1;
    int bell = -1;
    {
      const WorkerLock lock(*this);
      Worker& worker = lock.worker();
      lease.withdraw();
      const bool swept = (std::exchange(slept, false) || timeout == 0) && worker.sweep();
      const bool worked = worker.progress() || swept;
      if (ready()) return Outcome::kReady;
      if (interrupted) return Outcome::kInterrupted;
      if (deadline.passed()) return Outcome::kTimedOut;
      if (worked) spin_until = Clock::now() + kSpin;
      if (Clock::now() < spin_until || !arm(worker, lease.sleeper())) continue;
      worker_descriptor = worker.descriptor();
      bell = lease.sleeper().bell.descriptor();
    }
    interrupted = !sleep_on({worker_descriptor, bell}, deadline);
    slept = true;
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
  return exported(lock.worker()).epoll.descriptor();
}

BlockingWait::Exported& BlockingWait::exported(Worker& worker) {
  if (!exported_) exported_.emplace(Exported{});  // clang takes it for not default-constructible
  if (exported_->worker_descriptor < 0) {
    exported_->epoll.watch(exported_->sleeper.bell.descriptor(), EPOLLIN);
    exported_->epoll.watch(worker.descriptor(), EPOLLIN);
    exported_->worker_descriptor = worker.descriptor();
  }
  return *exported_;
}

void BlockingWait::on_new_worker(Worker& worker) noexcept {
  if (!exported_) return;
  exported_->epoll.forget(std::exchange(exported_->worker_descriptor, -1));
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
