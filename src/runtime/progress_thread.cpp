#include "runtime/progress_thread.h"

#include <poll.h>
#include <pthread.h>
#include <sys/single_threaded.h>

#include <csignal>
#include <thread>

#include "base/config/settings.h"
#include "base/log/log.h"
#include "base/os/fork_delay.h"
#include "engine/session/lingering_link.h"

namespace weft {
namespace {

// It takes a whole tick to see that the program has stopped calling, so a debt waits for up to two.
// Each tick takes a processor from the program for some tens of microseconds in a virtual machine.
constexpr auto kTick = std::chrono::microseconds(1000);
constexpr int kTicksBeforeParking = 20;
constexpr int kRoundsPerVisit = 256;
// TxQueue come in runs, and a few empty rounds cost less than being woken for the next.
constexpr int kEmptyRoundsBeforeRest = 32;
// exit() may have been called by a signal handler that interrupted the holder of a lock.
constexpr auto kLockPatienceAtExit = std::chrono::milliseconds(200);

std::atomic<ProgressThread*> current = nullptr;

template <class Body>
void start_deaf_thread(Body body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto restore = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  try {
    std::thread(body).detach();
  } catch (const std::exception&) {
    restore();
    const Failure failure = Failure::current();
    // EAGAIN would tell the program to try again at once.
    fail(FI_ENOMEM, "cannot start the background thread: {}", failure.what());
  }
  restore();
}

template <class Condition>
bool wait_for(Clock::duration limit, Condition condition) {
  for (const auto deadline = Clock::now() + limit; !condition(); std::this_thread::sleep_for(kTick / 4)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

// After the program's own exit handlers, which may still send.
[[gnu::destructor]] void at_exit() { ProgressThread::finish_before_exit(); }

}  // namespace

ProgressThread& ProgressThread::instance() {
  static ProcessMutex starting;
  const unsigned generation = fork_generation();
  if (ProgressThread* thread = current; thread != nullptr && thread->generation_ == generation)
    return *thread;
  const std::lock_guard hold(starting);
  if (current == nullptr || current.load()->generation_ != generation)
    current = new ProgressThread(generation);
  return *current;
}

ProgressThread::ProgressThread(unsigned generation)
    : generation_(generation), inherited_farewells_(LingeringLink::outstanding()) {
  epoll_.watch(bell_.descriptor(), EPOLLIN);
  // With other threads about, the kernel takes many milliseconds over this, so it is done on the side.
  const bool alone = __libc_single_threaded != 0;
  if (alone) BiasedLock::enable_bias();
  start_deaf_thread([this, alone] {
    pthread_setname_np(pthread_self(), "weft-progress");
    if (!alone) BiasedLock::enable_bias();
    run();
  });
}

Worker& ProgressThread::hire() {
  const std::lock_guard hold(mutex_);
  if (unused_.empty()) {
    if (workers_.size() == workers_.capacity()) workers_.reserve(2 * workers_.size() + 8);
    unused_.reserve(workers_.capacity());
    return *workers_.emplace_back(new Worker(*this));
  }
  Worker& worker = *unused_.back();
  unused_.pop_back();
  return worker;
}

void ProgressThread::recycle(Worker& worker) noexcept {
  const std::lock_guard hold(mutex_);
  unused_.push_back(&worker);
}

std::vector<Worker*> ProgressThread::workers() {
  const std::lock_guard hold(mutex_);
  return workers_;
}

void ProgressThread::attend(Worker& worker) noexcept {
  {
    const std::lock_guard hold(mutex_);
    if (worker.Listed<Calling>::is_linked()) return;
    calling_.push_back(worker);
  }
  bell_.ring();
}

void ProgressThread::add_alert(Worker& worker, int fd, uint32_t events) {
  epoll_.watch(fd, events | EPOLLET, &worker);
}

void ProgressThread::run() noexcept {
  bool at_once = false;
  for (auto next_tick = Clock::now();;) {
    take_calls(at_once ? Clock::time_point() : visited_.empty() ? Clock::time_point::max() : next_tick);
    ForkDelay::let_forks_pass();
    // The program cannot know where this thread is, and it may be inside an allocator that does not
    // prepare for fork().
    const ForkDelay while_visiting;
    const auto now = Clock::now();
    const bool tick = now >= next_tick;
    if (tick) next_tick = now + kTick;
    at_once = false;
    for (auto next = visited_.begin(); next != visited_.end();) {
      Worker& worker = *next++;
      if (!tick && !worker.due_) continue;
      const Next when = visit(worker);
      worker.due_ = when == Next::kAtOnce;
      at_once |= worker.due_;
      if (when == Next::kWhenCalled) worker.Listed<Visited>::unlink();
    }
  }
}

void ProgressThread::take_calls(Clock::time_point deadline) noexcept {
  const auto add = [&](Worker& worker) {
    if (worker.Listed<Visited>::is_linked()) return;
    visited_.push_back(worker);
    worker.due_ = true;
    worker.ticks_without_need_ = 0;
  };
  const bool for_ever = deadline == Clock::time_point::max();
  if (const auto left = deadline - Clock::now(); !for_ever && left.count() > 0) {
    pollfd calls{.fd = epoll_.descriptor(), .events = POLLIN};
    const timespec pause{.tv_nsec = std::chrono::nanoseconds(left).count()};
    if (ppoll(&calls, 1, &pause, nullptr) == 0) return;
  }
  std::array<epoll_event, 64> events;
  for (const epoll_event& event : epoll_.wait(events, for_ever ? -1 : 0)) {
    const ForkDelay while_answering;
    if (event.data.ptr == &inspection_) {
      inspection_.answer();
      continue;
    }
    if (event.data.ptr != nullptr) {
      add(*static_cast<Worker*>(event.data.ptr));
      continue;
    }
    bell_.clear();
    const std::lock_guard hold(mutex_);
    for (; !calling_.empty(); calling_.pop_front()) add(calling_.front());
  }
}

ProgressThread::Next ProgressThread::visit(Worker& worker) noexcept {
  const uint32_t rounds = worker.rounds();
  const bool program_active = std::exchange(worker.rounds_seen_, rounds) != rounds;
  const bool recently_needed = worker.recently_needed_.exchange(false, std::memory_order_relaxed);
  worker.ticks_without_need_ = recently_needed ? 0 : worker.ticks_without_need_ + 1;
  // Taking the lock interrupts the program, so while that is driving it is done only in order to park.
  if (program_active && worker.ticks_without_need_ < kTicksBeforeParking) return Next::kAtNextTick;
  if (!worker.lock_.try_lock()) return Next::kAtNextTick;
  const Next next = serve(worker, program_active);
  worker.rounds_seen_ = worker.rounds();
  worker.ticks_without_need_ = 0;
  worker.lock_.unlock(nullptr);
  return next;
}

ProgressThread::Next ProgressThread::serve(Worker& worker, bool program_active) noexcept {
  worker.withdraw();
  worker.attended_ = true;
  bool busy = worker.sweep();
  busy |= worker.progress();
  for (int round = 0, empty = 0;
       round < kRoundsPerVisit && empty < kEmptyRoundsBeforeRest && worker.needs_progress(); ++round) {
    busy = worker.progress();
    empty = busy ? 0 : empty + 1;
  }
  if (!worker.needs_progress()) {
    worker.attended_ = false;
    worker.recycle_if_unused();
    return Next::kWhenCalled;
  }
  if (program_active) return Next::kAtNextTick;
  if (busy || !worker.rest(worker)) return Next::kAtOnce;
  try {
    epoll_.watch(worker.descriptor(), EPOLLIN | EPOLLONESHOT, &worker);
    return Next::kWhenCalled;
  } catch (const std::exception&) {
    return Next::kAtNextTick;
  }
}

void ProgressThread::finish_before_exit() noexcept {
  ProgressThread* thread = current;
  if (thread == nullptr || thread->generation_ != fork_generation()) return;
  for (size_t index = 0;; ++index) {
    std::unique_lock listing(thread->mutex_);
    if (index == thread->workers_.size()) break;
    Worker& worker = *thread->workers_[index];
    listing.unlock();
    if (!wait_for(kLockPatienceAtExit, [&] { return worker.lock_.try_lock(); })) continue;
    for (WorkerMember& member : worker.members_) member.on_process_exit();
    worker.lock_.unlock(nullptr);
  }
  if (!wait_for(settings().exit_linger,
                [&] { return LingeringLink::outstanding() <= thread->inherited_farewells_; })) {
    kCoreLog.warn(FI_LOG_CORE, "exiting although {} peers have not taken all their data within {} ms",
                  LingeringLink::outstanding() - thread->inherited_farewells_,
                  settings().exit_linger.count());
  }
  thread->inspection_.record_traffic();
}

}  // namespace weft
