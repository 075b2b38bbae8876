#include "base/event/biased_lock.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace weft {
namespace {

std::atomic<bool> bias_enabled = false;

void await_other_threads_stores() {
  if (fence_all_threads()) return;
  // A seccomp filter arrived after the lock became biased. No store stays in a processor's buffer across
  // a timer interrupt, so waiting does the same job, once for each lock.
  bias_enabled = false;
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace

void BiasedLock::enable_bias() { bias_enabled = enable_fencing_all_threads(); }

bool BiasedLock::revoke() {
  if (biased_to_.load(std::memory_order_relaxed) == &nobody_) return false;
  revoked_ = biased_to_.exchange(&nobody_);
  await_other_threads_stores();
  return true;
}

bool BiasedLock::revoked_slot_is_empty() const { return !revoked_->inside.load(std::memory_order_acquire); }

void BiasedLock::lock_slowly() {
  if (!mutex_.try_lock()) {
    ++queued_;
    mutex_.lock();
    --queued_;
  }
  // Threads that take turns would pay for a revocation at every turn.
  if (revoke()) streak_needed_ = std::min(2 * streak_needed_, kLongestStreak);
  while (!revoked_slot_is_empty()) std::this_thread::yield();
  const void* thread = thread_identity();
  streak_ = thread == last_thread_ ? streak_ + 1 : 0;
  last_thread_ = thread;
}

bool BiasedLock::try_lock() {
  // Revoking the bias would cost its holder dearly, and could not succeed just now.
  const bool held = biased_to_.load(std::memory_order_relaxed)->inside.load(std::memory_order_relaxed);
  if (held || queued_ != 0 || !mutex_.try_lock()) return false;
  revoke();
  streak_ = 0;
  if (revoked_slot_is_empty()) return true;
  mutex_.unlock();
  return false;
}

void BiasedLock::unlock_slowly() {
  if (streak_ >= streak_needed_.load(std::memory_order_relaxed) && bias_enabled) {
    streak_ = 0;
    auto* slot = std::find_if(slots_.begin(), slots_.end(), [&](const Slot& candidate) {
      return candidate.thread == last_thread_ || candidate.thread == nullptr;
    });
    if (slot != slots_.end()) {
      slot->thread = last_thread_;
      biased_to_.store(slot, std::memory_order_release);
    }
  }
  mutex_.unlock();
}

}  // namespace weft
