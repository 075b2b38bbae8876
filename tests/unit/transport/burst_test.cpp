#include "transport/stream/burst.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

using namespace std::chrono_literals;

class ABurst : public testing::Test {
 protected:
  // Posts so many frames, and makes a round after `pause`. Returns how many of them were gathered.
  int post(int frames, Clock::duration pause) {
    int gathered = 0;
    for (int i = 0; i < frames; ++i) {
      const bool waits = burst_.may_gather(64);
      waits ? burst_.on_gathered() : burst_.on_write();
      gathered += waits ? 1 : 0;
      Time::reading += 100ns;
    }
    Time::reading += pause;
    if (burst_.end()) burst_.on_write();
    return gathered;
  }

  // Returns how many bursts have to end promptly before the next is gathered.
  int price() {
    int bursts = 0;
    while (post(2, 1us) == 0) ++bursts;
    return bursts;
  }

 private:
  struct Time {
    static Clock::time_point now() { return reading; }
    static inline Clock::time_point reading;
  };

  BasicBurst<Time> burst_;
};

TEST_F(ABurst, GathersAllButItsFirstFrameForAProgramThatPolls) {
  for (const int frames : {1, 2, 64, 10'000, 3}) EXPECT_EQ(post(frames, 1us), frames - 1);
}

TEST_F(ABurst, GathersNothingForAProgramThatComputesAfterPosting) {
  EXPECT_EQ(post(4, 1ms), 3);
  for (int i = 0; i < 100; ++i) EXPECT_EQ(post(4, 1ms), 0);
}

TEST_F(ABurst, GathersMostOfALongOneInAnyCase) {
  post(4, 1ms);
  EXPECT_GT(post(1000, 1ms), 900);
}

TEST_F(ABurst, IsTrustedAgainMoreSlowlyAfterEachLoss) {
  post(2, 1ms);
  const int first = price();
  post(2, 1ms);
  EXPECT_GT(first, 0);
  EXPECT_EQ(price(), 2 * first);
}

}  // namespace
}  // namespace weft
