#include "transport/resume/patience.h"

#include <gtest/gtest.h>
#include <rdma/fi_errno.h>

namespace weft::resume::patience_test {
namespace {

using namespace std::chrono_literals;

TEST(Patience, GivesAPeerThatRefusesHalfASecondInFewAttemptsWhereRefusalsAreRationed) {
  for (const bool rationed : {false, true}) {
    const TimeLimits limits{
        .silence = 5min, .connection_silence = 30s, .greeting = 10s, .refusals_are_rationed = rationed};
    Patience patience(limits);
    int refusals = 1;
    Clock::duration waited{};
    for (; !patience.judge({FI_ECONNREFUSED, "refused"}, Patience::Contact::kHeard, true); ++refusals)
      waited += patience.pause();
    EXPECT_GE(waited, 500ms);
    EXPECT_LT(waited, 600ms);
    EXPECT_EQ(refusals, rationed ? 2 : 10);
  }
}

}  // namespace
}  // namespace weft::resume::patience_test
