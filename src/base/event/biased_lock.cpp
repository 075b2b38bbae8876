#include "base/event/biased_lock.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace weft {
namespace {

std::atomic<bool> bias_enabled = false;

void await_other_threads_stores() {
  if (fence_all_threads()) return;
  // A seccomp filter arrived after the favour was given. No store stays in a processor's buffer across
  // a timer interrupt, so waiting does the same job, once for each lock.
  bias_enabled = false;
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace

void BiasedLock::enable_bias() { bias_enabled = enable_fencing_all_threads(); }

bool BiasedLock::revoke() {
  if (favoured_.load(std::memory_order_relaxed) == &nobody_) return false;
  revoked_ = favoured_.exchange(&nobody_);
  await_other_threads_stores();
  return true;
}

bool BiasedLock::revoked_seat_is_empty() const { return !revoked_->inside.load(std::memory_order_acquire); }

void BiasedLock::lock_slowly() {
  if (!mutex_.try_lock()) {
    ++queued_;
    mutex_.lock();
    --queued_;
  }
  // Threads that take turns would pay for a revocation at every turn.
  if (revoke()) streak_needed_ = std::min(2 * streak_needed_, kLongestStreak);
  while (!revoked_seat_is_empty()) std::this_thread::yield();
  const void* thread = thread_identity();
  streak_ = thread == last_thread_ ? streak_ + 1 : 0;
  last_thread_ = thread;
}

bool BiasedLock::try_lock() {
  if (queued_ != 0 || !mutex_.try_lock()) return false;
  revoke();
  streak_ = 0;
  if (revoked_seat_is_empty()) return true;
  mutex_.unlock();
  return false;
}

void BiasedLock::unlock_slowly() {
  if (streak_ >= streak_needed_.load(std::memory_order_relaxed) && bias_enabled) {
    streak_ = 0;
    auto* seat = std::find_if(seats_.begin(), seats_.end(), [&](const Seat& candidate) {
      return candidate.thread == last_thread_ || candidate.thread == nullptr;
    });
    if (seat != seats_.end()) {
      seat->thread = last_thread_;
      favoured_.store(seat, std::memory_order_release);
    }
  }
  mutex_.unlock();
}

}  // namespace weft
