#include "base/fork_delay.h"

#include <pthread.h>

#include <atomic>
#include <thread>

namespace weft {
namespace {

constexpr int kForking = -1;
// How many delays exist, or kForking. A pthread_rwlock_t could not be released by the child.
constinit std::atomic<int> delays = 0;

void before_fork() {
  for (int none = 0; !delays.compare_exchange_weak(none, kForking); none = 0) std::this_thread::yield();
}

void after_fork() { delays = 0; }

// Early, so that the program's own handlers come first and may still call the library.
[[gnu::constructor]] void watch_forks() { pthread_atfork(before_fork, after_fork, after_fork); }

}  // namespace

void ForkDelay::begin() noexcept {
  for (int seen = delays; seen == kForking || !delays.compare_exchange_weak(seen, seen + 1); seen = delays) {
    if (seen == kForking) std::this_thread::yield();
  }
}

void ForkDelay::end() noexcept { --delays; }

}  // namespace weft
