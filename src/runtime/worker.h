// Which objects share a lock and a poller.
#pragma once

#include <atomic>

#include "base/event/biased_lock.h"
#include "base/event/poller.h"

namespace weft {

class ProgressThread;
class WorkerMember;
struct Calling;
struct Visited;

// A poller and the lock that guards it, together with all that its members own. Objects that are bound
// to each other share a worker, so threads with endpoints and queues of their own share nothing.
// Workers are recycled and never freed, so a pointer to one may be read without its lock.
class Worker final : public Poller, public Listed<Calling>, public Listed<Visited>, private Waiter {
 public:
  explicit Worker(ProgressThread& thread) : progress_thread_(thread) {}

  BiasedLock& lock() { return lock_; }
  List<WorkerMember>& members() { return members_; }

 private:
  friend class ProgressThread;
  friend class WorkerMember;
  struct Calling;
  struct Visited;

  // The progress thread sleeps on this worker as any other thread would.
  void wake() noexcept override;
  void on_progress_needed() noexcept override;
  void add_alert(int fd, uint32_t events) override;
  void forget_alert(int fd) noexcept override;
  // With the lock held.
  void recycle_if_unused() noexcept;

  BiasedLock lock_;
  ProgressThread& progress_thread_;
  List<WorkerMember> members_;
  size_t member_count_ = 0;
  bool recycled_ = false;
  // Whether the progress thread has been told to look after this worker, and has not stopped yet.
  bool attended_ = false;
  std::atomic<bool> recently_needed_ = false;
  // The progress thread's notes, which only its thread touches.
  uint32_t rounds_seen_ = 0;
  int ticks_without_need_ = 0;
  bool due_ = false;
};

// An object's tie to its worker, which changes when the object is bound to another.
class WorkerMember : public Listed<> {
 public:
  // With `companion`'s worker, or with a new one.
  explicit WorkerMember(WorkerMember* companion);
  WorkerMember(const WorkerMember&) = delete;
  WorkerMember& operator=(const WorkerMember&) = delete;

  // Merges the two workers, for good. Neither lock may be held.
  void join(WorkerMember& other);

 protected:
  // A derived class that overrides a callback must leave() before it destroys what that uses.
  ~WorkerMember() { leave(); }
  void leave() noexcept;

  // Both are called with the lock held.
  virtual void on_new_worker(Worker& /*worker*/) noexcept {}
  virtual void on_process_exit() noexcept {}

 private:
  friend class WorkerLock;
  friend class Inspection;
  friend class QuickWorkerLock;
  friend class ProgressThread;

  std::atomic<Worker*> worker_;
  bool left_ = false;
};

// Holds the lock of a member's worker if that costs nothing, which is when this thread is its favourite.
// The member cannot have moved meanwhile: another thread that moves it revokes the favour first, and only
// this thread can earn it back.
class QuickWorkerLock {
 public:
  [[gnu::always_inline]] explicit QuickWorkerLock(const WorkerMember& member)
      : worker_(member.worker_.load(std::memory_order_acquire)), seat_(worker_->lock().try_as_favourite()) {}
  QuickWorkerLock(const QuickWorkerLock&) = delete;
  QuickWorkerLock& operator=(const QuickWorkerLock&) = delete;
  [[gnu::always_inline]] ~QuickWorkerLock() {
    if (seat_ != nullptr) BiasedLock::leave(seat_);
  }

  explicit operator bool() const { return seat_ != nullptr; }
  [[nodiscard]] Worker& worker() const { return *worker_; }

 private:
  Worker* worker_;
  BiasedLock::Ticket seat_;
};

// Holds the lock of a member's worker.
class WorkerLock {
 public:
  [[gnu::always_inline]] explicit WorkerLock(const WorkerMember& member)
      : worker_(member.worker_.load(std::memory_order_acquire)), ticket_(worker_->lock().try_as_favourite()) {
    if (ticket_ == nullptr) [[unlikely]]
      worker_ = lock_slowly(member);
  }
  WorkerLock(const WorkerLock&) = delete;
  WorkerLock& operator=(const WorkerLock&) = delete;
  [[gnu::always_inline]] ~WorkerLock() { worker_->lock().unlock(ticket_); }

  [[nodiscard]] Worker& worker() const { return *worker_; }

 private:
  static Worker* lock_slowly(const WorkerMember& member);

  Worker* worker_;
  BiasedLock::Ticket ticket_;
};

}  // namespace weft
