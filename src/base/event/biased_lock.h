#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/os/thread.h"

namespace weft {

// A lock that costs its usual holder two plain stores. Once a thread has taken it many times in a row, it is
// biased to that thread. Any other thread must first revoke the bias, which is slow. Where the system cannot
// fence all threads, it is an ordinary mutex.
//
// Ordering. The biased thread stores `inside` and then loads `biased_to_`; a revoker stores `biased_to_` and
// then loads `inside`. One of them must see the other's store, which needs a full fence between each pair.
// The revoker runs that fence on every thread of the process, so the biased thread only has to restrain the
// compiler. Data passes to the revoker by the release store that clears `inside`, and back through the mutex,
// which a thread that has lost the bias takes like any other.
class BiasedLock {
  // A thread keeps its slot for good: if it is preempted while entering, it may write to `inside` long after
  // the bias has passed to another.
  struct Slot {
    std::atomic<const void*> thread = nullptr;
    std::atomic<bool> inside = false;
  };

 public:
  // What unlock() needs to know: the slot, or null for the mutex.
  using Ticket = Slot*;

  // Until this has succeeded, no lock is biased. It is slow once the process has several threads.
  static void enable_bias();

  // Takes the lock if it is biased to this thread. Otherwise null, and it has to lock_slowly().
  [[gnu::always_inline]] Ticket try_biased() {
    Slot* slot = biased_to_.load(std::memory_order_relaxed);
    if (slot->thread.load(std::memory_order_relaxed) != thread_identity()) [[unlikely]]
      return nullptr;
    slot->inside.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (slot == nullptr) __builtin_unreachable();  // lets the compiler drop the caller's test
    if (biased_to_.load(std::memory_order_acquire) == slot) [[likely]]
      return slot;
    leave(slot);
    return nullptr;
  }
  static void leave(Ticket slot) { slot->inside.store(false, std::memory_order_release); }

  // Its ticket is null.
  void lock_slowly();

  // Never waits, never overtakes a waiter, and never gets the bias. Its ticket is null.
  bool try_lock();

  [[gnu::always_inline]] void unlock(Ticket slot) {
    if (slot != nullptr) [[likely]] {
      leave(slot);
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
  [[nodiscard]] bool revoked_slot_is_empty() const;

  Slot nobody_;
  std::atomic<Slot*> biased_to_ = &nobody_;
  std::array<Slot, 16> slots_;

  std::mutex mutex_;
  std::atomic<int> queued_ = 0;
  Slot* revoked_ = &nobody_;
  const void* last_thread_ = nullptr;
  uint32_t streak_ = 0;
  std::atomic<uint32_t> streak_needed_ = kFirstStreak;
};

}  // namespace weft
