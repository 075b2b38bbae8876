// How an object gets its worker, and locks it.
#pragma once

#include "runtime/worker.h"

namespace weft {

// An object's tie to its worker, which changes when the object is bound to another.
class WorkerMember : public Worker::Member {
 public:
  // With `companion`'s worker, or with a new one.
  explicit WorkerMember(WorkerMember* companion);

  // Merges the two workers, for good. Neither lock may be held.
  void join(WorkerMember& other);

 protected:
  // A derived class that overrides a callback must leave() before it destroys what that uses.
  ~WorkerMember() { leave(); }
  void leave() noexcept;

 private:
  bool left_ = false;
};

// Holds the lock of a member's worker if that costs nothing, which is when the lock is biased to this thread.
// The member cannot have moved meanwhile: another thread that moves it revokes the bias first, and only this
// thread's own locking can restore it.
class QuickWorkerLock {
 public:
  [[gnu::always_inline]] explicit QuickWorkerLock(const WorkerMember& member)
      : worker_(member.current_worker()), ticket_(worker_->lock().try_biased()) {}
  QuickWorkerLock(const QuickWorkerLock&) = delete;
  QuickWorkerLock& operator=(const QuickWorkerLock&) = delete;
  [[gnu::always_inline]] ~QuickWorkerLock() {
    if (ticket_ != nullptr) BiasedLock::leave(ticket_);
  }

  explicit operator bool() const { return ticket_ != nullptr; }
  [[nodiscard]] Worker& worker() const { return *worker_; }

 private:
  Worker* worker_;
  BiasedLock::Ticket ticket_;
};

// Holds the lock of a member's worker.
class WorkerLock {
 public:
  [[gnu::always_inline]] explicit WorkerLock(const WorkerMember& member)
      : worker_(member.current_worker()), ticket_(worker_->lock().try_biased()) {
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
