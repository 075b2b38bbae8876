#include "base/event/biased_lock.h"

#include <gtest/gtest.h>

#include <thread>

namespace weft::biased_lock_test {
namespace {

// Loses counts unless the lock excludes, and is a data race unless it orders.
struct Guarded {
  void add() {
    const uint64_t seen = count;
    for (int i = 0; i < 20; ++i) std::atomic_signal_fence(std::memory_order_seq_cst);
    count = seen + 1;
  }

  BiasedLock::Ticket take() {
    const BiasedLock::Ticket slot = lock.try_biased();
    if (slot == nullptr) lock.lock_slowly();
    return slot;
  }

  BiasedLock lock;
  uint64_t count = 0;
};

// The intruder comes whenever the owner has the bias back, so every visit is a revocation.
void intrude_on_the_biased_thread(bool only_trying) {
  BiasedLock::enable_bias();
  Guarded guarded;
  for (int i = 0; i < 100; ++i) guarded.lock.unlock(guarded.take());
  const BiasedLock::Ticket slot = guarded.take();
  guarded.lock.unlock(slot);
  if (slot == nullptr) GTEST_SKIP() << "membarrier is not available, so no lock is ever biased";

  constexpr uint64_t kVisits = 300;
  std::atomic<bool> biased = false;
  std::atomic<bool> done = false;
  std::jthread intruder([&] {
    for (uint64_t visit = 0; visit < kVisits; ++visit) {
      while (!biased.exchange(false, std::memory_order_relaxed)) std::this_thread::yield();
      BiasedLock::Ticket ticket = nullptr;
      if (only_trying) {
        while (!guarded.lock.try_lock()) std::this_thread::yield();
      } else {
        ticket = guarded.take();
      }
      guarded.add();
      guarded.lock.forget_contention();
      guarded.lock.unlock(ticket);
    }
    done = true;
  });
  uint64_t turns = 0;
  for (; !done; ++turns) {
    const BiasedLock::Ticket ticket = guarded.take();
    guarded.add();
    guarded.lock.unlock(ticket);
    biased.store(ticket != nullptr, std::memory_order_relaxed);
    if (turns % 1024 == 0) std::this_thread::yield();
  }
  intruder.join();
  EXPECT_EQ(guarded.count, turns + kVisits);
}

TEST(BiasedLock, ExcludesAThreadThatRevokesTheBias) { intrude_on_the_biased_thread(false); }

TEST(BiasedLock, ExcludesAThreadThatOnlyTries) { intrude_on_the_biased_thread(true); }

TEST(BiasedLock, ExcludesTwoThreadsThatBothEarnTheBias) {
  BiasedLock::enable_bias();
  constexpr uint64_t kTurns = 200'000;
  Guarded guarded;
  const auto work = [&] {
    for (uint64_t turn = 0; turn < kTurns; ++turn) {
      const BiasedLock::Ticket ticket = guarded.take();
      guarded.add();
      guarded.lock.forget_contention();
      guarded.lock.unlock(ticket);
    }
  };
  std::jthread other(work);
  work();
  other.join();
  EXPECT_EQ(guarded.count, 2 * kTurns);
}

}  // namespace
}  // namespace weft::biased_lock_test
