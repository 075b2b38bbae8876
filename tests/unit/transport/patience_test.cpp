#include "transport/resume/patience.h"

#include <gtest/gtest.h>
#include <rdma/fi_errno.h>

namespace weft::resume::patience_test {
namespace {

using namespace std::chrono_literals;

TEST(Patience, GivesAPeerThatRefusesHalfASecondInFewAttemptsWhereRefusalsAreRationed) {
  for (const bool rationed : {false, true}) {
    const TimeLimits limits{
        .silence = 5min, .connection_silence = 30s, .greeting = 10s, .refusals_are_datagrams = rationed};
    Patience patience(limits);
    int refusals = 1;
    Clock::duration waited{};
    for (; !patience.judge({FI_ECONNREFUSED, "refused"}, Patience::Contact::kHeard, Patience::OwnPort::kOpen);
         ++refusals)
      waited += patience.pause();
    EXPECT_GE(waited, 500ms);
    EXPECT_LT(waited, 600ms);
    EXPECT_EQ(refusals, rationed ? 2 : 10);
  }
}

// Its peer cannot dial it, so nothing else would save the data from one rejected datagram.
TEST(Patience, TakesSeveralRefusedDatagramsToConvinceAClosedPortThatHasDataLeft) {
  const auto refusals_until_verdict = [](bool datagrams, Patience::OwnPort port) {
    const TimeLimits limits{
        .silence = 5min, .connection_silence = 30s, .greeting = 10s, .refusals_are_datagrams = datagrams};
    Patience patience(limits);
    int refusals = 1;
    for (; !patience.judge({FI_ECONNREFUSED, "refused"}, Patience::Contact::kHeard, port); ++refusals)
      EXPECT_LT(patience.pause(), 10ms);
    return refusals;
  };
  EXPECT_EQ(refusals_until_verdict(true, Patience::OwnPort::kClosedWithDataLeft), 4);
  EXPECT_EQ(refusals_until_verdict(true, Patience::OwnPort::kClosed), 1);
  EXPECT_EQ(refusals_until_verdict(false, Patience::OwnPort::kClosedWithDataLeft), 1);
}

}  // namespace
}  // namespace weft::resume::patience_test
