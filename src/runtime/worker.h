// Which objects share a lock and a poller.
#pragma once

#include <atomic>

#include "base/event/biased_lock.h"
#include "base/event/poller.h"

namespace weft {

class Keeper;
class Member;
struct Calling;
struct Visited;

// A poller and the lock that guards it, together with all that its members own. Objects that are bound
// to each other share a worker, so threads with endpoints and queues of their own share nothing.
// Workers are recycled and never freed, so a pointer to one may be read without its lock.
class Worker final : public Poller, public Listed<Calling>, public Listed<Visited>, private Waiter {
 public:
  explicit Worker(Keeper& keeper) : keeper_(keeper) {}

  BiasedLock& lock() { return lock_; }
  List<Member>& members() { return members_; }

 private:
  friend class Keeper;
  friend class Member;
  struct Calling;
  struct Visited;

  // The keeper sleeps on this worker as any other thread would.
  void wake() noexcept override;
  void on_debt() noexcept override;
  void add_alert(int fd, uint32_t events) override;
  void forget_alert(int fd) noexcept override;
  // With the lock held.
  void recycle_if_unused() noexcept;

  BiasedLock lock_;
  Keeper& keeper_;
  List<Member> members_;
  size_t member_count_ = 0;
  bool recycled_ = false;
  // Whether the keeper has been told to look after this worker, and has not stopped yet.
  bool attended_ = false;
  std::atomic<bool> recent_debt_ = false;
  // The keeper's notes, which only its thread touches.
  uint32_t rounds_seen_ = 0;
  int ticks_without_debt_ = 0;
  bool due_ = false;
};

// An object's tie to its worker, which changes when the object is bound to another.
class Member : public Listed<> {
 public:
  // With `companion`'s worker, or with a new one.
  explicit Member(Member* companion);
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  // Merges the two workers, for good. Neither lock may be held.
  void join(Member& other);

 protected:
  // A derived class that overrides a callback must leave() before it destroys what that uses.
  ~Member() { leave(); }
  void leave() noexcept;

  // Both are called with the lock held.
  virtual void on_new_worker(Worker& /*worker*/) noexcept {}
  virtual void on_process_exit() noexcept {}

 private:
  friend class Hold;
  friend class Inspection;
  friend class QuickHold;
  friend class Keeper;

  std::atomic<Worker*> worker_;
  bool left_ = false;
};

// Holds the lock of a member's worker if that costs nothing, which is when this thread is its favourite.
// The member cannot have moved meanwhile: another thread that moves it revokes the favour first, and only
// this thread can earn it back.
class QuickHold {
 public:
  [[gnu::always_inline]] explicit QuickHold(const Member& member)
      : worker_(member.worker_.load(std::memory_order_acquire)), seat_(worker_->lock().try_as_favourite()) {}
  QuickHold(const QuickHold&) = delete;
  QuickHold& operator=(const QuickHold&) = delete;
  [[gnu::always_inline]] ~QuickHold() {
    if (seat_ != nullptr) BiasedLock::leave(seat_);
  }

  explicit operator bool() const { return seat_ != nullptr; }
  [[nodiscard]] Worker& worker() const { return *worker_; }

 private:
  Worker* worker_;
  BiasedLock::Ticket seat_;
};

// Holds the lock of a member's worker.
class Hold {
 public:
  [[gnu::always_inline]] explicit Hold(const Member& member)
      : worker_(member.worker_.load(std::memory_order_acquire)), ticket_(worker_->lock().try_as_favourite()) {
    if (ticket_ == nullptr) [[unlikely]]
      worker_ = lock_slowly(member);
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  [[gnu::always_inline]] ~Hold() { worker_->lock().unlock(ticket_); }

  [[nodiscard]] Worker& worker() const { return *worker_; }

 private:
  static Worker* lock_slowly(const Member& member);

  Worker* worker_;
  BiasedLock::Ticket ticket_;
};

}  // namespace weft
