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
    const BiasedLock::Ticket seat = lock.try_as_favourite();
    if (seat == nullptr) lock.lock_slowly();
    return seat;
  }

  BiasedLock lock;
  uint64_t count = 0;
};

// The intruder comes whenever the owner has won the favour back, so every visit is a revocation.
void intrude_on_the_favourite(bool as_keeper) {
  BiasedLock::enable_bias();
  Guarded guarded;
  for (int i = 0; i < 100; ++i) guarded.lock.unlock(guarded.take());
  const BiasedLock::Ticket seat = guarded.take();
  guarded.lock.unlock(seat);
  if (seat == nullptr) GTEST_SKIP() << "membarrier is not available, so nobody is ever favoured";

  constexpr uint64_t kVisits = 300;
  std::atomic<bool> favoured = false;
  std::atomic<bool> done = false;
  std::jthread intruder([&] {
    for (uint64_t visit = 0; visit < kVisits; ++visit) {
      while (!favoured.exchange(false, std::memory_order_relaxed)) std::this_thread::yield();
      BiasedLock::Ticket ticket = nullptr;
      if (as_keeper) {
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
    favoured.store(ticket != nullptr, std::memory_order_relaxed);
    if (turns % 1024 == 0) std::this_thread::yield();
  }
  intruder.join();
  EXPECT_EQ(guarded.count, turns + kVisits);
}

TEST(BiasedLock, ExcludesAThreadThatRevokesTheFavour) { intrude_on_the_favourite(false); }

TEST(BiasedLock, ExcludesAKeeperThatOnlyTries) { intrude_on_the_favourite(true); }

TEST(BiasedLock, ExcludesTwoThreadsThatBothEarnTheFavour) {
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
