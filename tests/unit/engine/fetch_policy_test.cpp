#include "engine/transfer/fetch_policy.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

class AFetchPolicy : public testing::Test {
 protected:
  // Returns how many of the messages were pulled at once, if a step of the program takes that long either
  // way.
  int pulled_in_exchanges(int messages, int pulling_us, int asking_us) {
    int pulled = 0;
    for (int i = 0; i < messages; ++i) {
      const bool pulls = policy_.pulls_at_once(kSize, true, now_);
      if (!pulls) policy_.on_received(false, false);
      now_ += std::chrono::microseconds(pulls ? pulling_us : asking_us);
      pulled += pulls ? 1 : 0;
    }
    return pulled;
  }

  int pulled_one_way(int messages, bool sender_away) {
    int pulled = 0;
    for (int i = 0; i < messages; ++i) {
      const bool pulls = policy_.pulls_at_once(kSize, false, now_);
      if (!pulls) policy_.on_received(sender_away, false);
      pulled += pulls ? 1 : 0;
    }
    return pulled;
  }

 private:
  static constexpr size_t kSize = 512 * kKiB;

  FetchPolicy policy_;
  Clock::time_point now_;
};

TEST_F(AFetchPolicy, AsksASenderThatAnswers) { EXPECT_EQ(pulled_one_way(100, false), 0); }

TEST_F(AFetchPolicy, SeldomAsksASenderThatIsAwayUntilItIsBack) {
  EXPECT_GT(pulled_one_way(200, true), 190);
  pulled_one_way(64, false);
  EXPECT_EQ(pulled_one_way(100, false), 0);
}

TEST_F(AFetchPolicy, ExchangesTheWayThatLetsTheProgramRunFaster) {
  pulled_in_exchanges(20, 100, 300);
  EXPECT_EQ(pulled_in_exchanges(1000, 100, 300), 1000);
  pulled_in_exchanges(24, 200, 100);
  EXPECT_EQ(pulled_in_exchanges(1000, 200, 100), 0);
}

TEST_F(AFetchPolicy, TakesNoSmallDifferenceForAReasonToPull) {
  pulled_in_exchanges(20, 950, 1000);
  EXPECT_EQ(pulled_in_exchanges(1000, 950, 1000), 0);
}

}  // namespace
}  // namespace weft
