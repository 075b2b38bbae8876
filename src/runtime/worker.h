#pragma once

#include <atomic>

#include "base/event/biased_lock.h"
#include "base/event/poller.h"

namespace weft {

// A poller and the lock that guards it, together with all that its members own. Objects that are bound
// to each other share a worker, so threads with endpoints and queues of their own share nothing.
// Workers are recycled and never freed, so a pointer to one may be read without its lock.
class Worker : public Poller {
 public:
  // What a worker knows of an object that belongs to it. Objects derive from WorkerMember.
  class Member : public Listed<> {
   public:
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

    // It can change at any time, except while its lock is held.
    [[nodiscard, gnu::always_inline]] Worker* current_worker() const {
      return worker_.load(std::memory_order_acquire);
    }

    // The worker calls these, with its lock held.
    void set_worker(Worker& worker) { worker_.store(&worker, std::memory_order_release); }
    virtual void on_new_worker(Worker& /*worker*/) noexcept {}
    virtual void on_process_exit() noexcept {}

   protected:
    explicit Member(Worker& worker) : worker_(&worker) {}
    ~Member() = default;

   private:
    std::atomic<Worker*> worker_;
  };

  BiasedLock& lock() { return lock_; }

  // All of these need the lock.
  void add(Member& member) noexcept;
  void remove(Member& member) noexcept;
  // Moves the members and tasks of the smaller worker to the larger.
  static void merge(Worker& one, Worker& other) noexcept;
  void announce_process_exit() noexcept;
  // A task may outlive the last member, so whoever has run the poller asks too.
  void recycle_if_unused() noexcept;

 protected:
  // Nothing is left in it, and it may be given to a new member.
  virtual void on_unused() noexcept = 0;

 private:
  BiasedLock lock_;
  List<Member> members_;
  size_t member_count_ = 0;
  bool in_use_ = false;
};

// Holds the lock of a member's worker if nobody else does. It never waits, so another lock may be held.
class TryWorkerLock {
 public:
  explicit TryWorkerLock(const Worker::Member& member) : worker_(member.current_worker()) {
    if (!worker_->lock().try_lock()) {
      worker_ = nullptr;
    } else if (member.current_worker() != worker_) {  // it moved before we had the lock
      std::exchange(worker_, nullptr)->lock().unlock(nullptr);
    }
  }
  TryWorkerLock(const TryWorkerLock&) = delete;
  TryWorkerLock& operator=(const TryWorkerLock&) = delete;
  ~TryWorkerLock() {
    if (worker_ != nullptr) worker_->lock().unlock(nullptr);
  }

  explicit operator bool() const { return worker_ != nullptr; }

 private:
  Worker* worker_;
};

}  // namespace weft
