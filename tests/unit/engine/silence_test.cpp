#include "engine/session/silence.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

class ASilence : public testing::Test {
 protected:
  // Returns how many wake-ups the peer gets if `bytes` move and it is then silent for `length`.
  int wake_ups_in(Clock::duration length, size_t bytes = 1) {
    traffic_ += bytes;
    int wake_ups = 0;
    for (const auto end = now_ + length; now_ < end; now_ += std::chrono::microseconds(1)) {
      const Clock::duration so_far = silence_.note(traffic_, now_);
      if (so_far < silence_.patience()) continue;
      silence_.note_wake_up(now_);
      ++wake_ups;
    }
    return wake_ups;
  }

 private:
  Silence silence_{std::chrono::microseconds(1)};
  Clock::time_point now_;
  uint64_t traffic_ = 0;
};

TEST_F(ASilence, BringsAWakeUpWheneverItHasGrownFourfold) {
  EXPECT_EQ(wake_ups_in(Silence::kLeastPatience / 2), 0);
  EXPECT_EQ(wake_ups_in(2 * Silence::kLeastPatience), 1);
  EXPECT_EQ(wake_ups_in(100 * Silence::kMostPatience), 5);
  EXPECT_EQ(wake_ups_in(500 * Silence::kMostPatience), 6);
}

TEST_F(ASilence, LeavesThePeerTimeForWhatWasSent) {
  EXPECT_EQ(wake_ups_in(std::chrono::microseconds(1000), 1 << 20), 0);
  EXPECT_EQ(wake_ups_in(std::chrono::microseconds(1100), 1 << 20), 1);
}

TEST_F(ASilence, IsBorneLongerWhileWakeUpsAreOfNoUse) {
  for (int i = 0; i < 10; ++i) wake_ups_in(2 * Silence::kMostPatience);
  EXPECT_EQ(wake_ups_in(Silence::kMostPatience / 2), 0);

  // This one is answered at once.
  EXPECT_EQ(wake_ups_in(Silence::kMostPatience + Silence::kLeastPatience), 1);
  EXPECT_EQ(wake_ups_in(2 * Silence::kLeastPatience), 1);
}

}  // namespace
}  // namespace weft
