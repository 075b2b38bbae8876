#include "transport/resume/rationing.h"

#include <gtest/gtest.h>

#include <thread>

namespace weft::resume {
namespace {

struct Holder final : Rationing::Claimant {
  explicit Holder(Rationing& rationing) : rationing(rationing) {}

  [[nodiscard]] uint64_t frames() const override { return count; }
  [[nodiscard]] bool settled() const override { return !unacknowledged; }
  [[nodiscard]] bool can_park() const override { return true; }
  bool park() noexcept override {
    rationing.leave(*this);
    return parked = true;
  }
  void on_turn() noexcept override { ++turns; }

  Rationing& rationing;
  uint64_t count = 0;
  int turns = 0;
  bool unacknowledged = false;
  bool parked = false;
};

void ask_until(Rationing& rationing, Poller& poller, const std::function<bool()>& condition) {
  for (const auto deadline = Clock::now() + std::chrono::seconds(20); !condition();) {
    ASSERT_LT(Clock::now(), deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(15));
    rationing.make_room_to_accept(poller);
  }
}

TEST(Rationing, ParksTheLeastRecentlyUsedFirstAndTheBusyLast) {
  Poller poller;
  Rationing rationing;
  Holder busy(rationing), recent(rationing), old(rationing);
  for (Holder* holder : {&busy, &recent, &old}) rationing.on_connected(*holder);
  busy.unacknowledged = true;
  ++recent.count;
  rationing.note_use(recent);
  ask_until(rationing, poller, [&] { return old.parked; });
  EXPECT_FALSE(recent.parked || busy.parked);
  ask_until(rationing, poller, [&] { return recent.parked; });
  EXPECT_FALSE(busy.parked);
  ask_until(rationing, poller, [&] { return busy.parked; });
}

TEST(Rationing, ServesThoseThatWaitInOrder) {
  Poller poller;
  Rationing rationing;
  Holder earlier(rationing), later(rationing);
  rationing.wait(earlier);
  rationing.wait(later);
  EXPECT_THROW(rationing.require_turn(&later, poller), Failure);
  EXPECT_THROW(rationing.require_turn(nullptr, poller), Failure);
  rationing.require_turn(&earlier, poller);
  rationing.on_connected(earlier);
  EXPECT_EQ(later.turns, 1);
  rationing.require_turn(&later, poller);
}

}  // namespace
}  // namespace weft::resume
