#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/os/thread.h"

namespace weft {

// A lock that costs its usual holder two plain stores. A thread that takes it many times in a row
// becomes its favourite; any other thread must first revoke that favour, and pays for both sides.
//
// Ordering. The favourite stores `inside` and then loads `favoured_`; a revoker stores `favoured_` and
// then loads `inside`. One of them must see the other's store, which needs a full fence between each
// pair. The revoker's membarrier() runs that fence on every thread of the process, so the favourite
// only has to restrain the compiler. Data passes to the revoker by the release store that clears
// `inside`, and back through the mutex, which a favourite that lost its favour takes like anyone else.
class BiasedLock {
  // Each favourite has a flag of its own for life: one that is preempted while entering may write to
  // it long after the favour has moved on.
  struct Seat {
    std::atomic<const void*> thread = nullptr;
    std::atomic<bool> inside = false;
  };

 public:
  // What unlock() needs to know: the seat, or null for the mutex.
  using Ticket = Seat*;

  // Until this has succeeded, nobody is favoured. It is slow once the process has several threads.
  static void enable_bias();

  // Takes the lock if this thread is the favourite. Otherwise null, and it has to lock_slowly().
  [[gnu::always_inline]] Ticket try_as_favourite() {
    Seat* seat = favoured_.load(std::memory_order_relaxed);
    if (seat->thread.load(std::memory_order_relaxed) != thread_identity()) [[unlikely]]
      return nullptr;
    seat->inside.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (seat == nullptr) __builtin_unreachable();  // spares the caller the question
    if (favoured_.load(std::memory_order_acquire) == seat) [[likely]]
      return seat;
    leave(seat);
    return nullptr;
  }
  static void leave(Ticket seat) { seat->inside.store(false, std::memory_order_release); }

  // Its ticket is null.
  void lock_slowly();

  // For a background thread: never waits, never passes a waiter, and never earns the favour. Its ticket is
  // null.
  bool try_lock();

  [[gnu::always_inline]] void unlock(Ticket seat) {
    if (seat != nullptr) [[likely]] {
      leave(seat);
    } else {
      unlock_slowly();
    }
  }

  // With the lock held, when it is about to guard something new.
  void forget_contention() { streak_needed_.store(kFirstStreak, std::memory_order_relaxed); }

 private:
  static constexpr uint32_t kFirstStreak = 32;
  static constexpr uint32_t kLongestStreak = 1 << 16;

  void unlock_slowly();
  bool revoke();
  [[nodiscard]] bool revoked_seat_is_empty() const;

  Seat nobody_;
  std::atomic<Seat*> favoured_ = &nobody_;
  std::array<Seat, 16> seats_;

  std::mutex mutex_;
  std::atomic<int> queued_ = 0;
  Seat* revoked_ = &nobody_;
  const void* last_thread_ = nullptr;
  uint32_t streak_ = 0;
  std::atomic<uint32_t> streak_needed_ = kFirstStreak;
};

}  // namespace weft
