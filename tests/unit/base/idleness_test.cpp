#include "base/event/idleness.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

using namespace std::chrono_literals;

// So far ahead that what happens then is recent for as long as the tests take.
constexpr Clock::time_point kNow(24h * 365 * 100);

TEST(Idleness, YieldsSoonAmongThreadsThatAllWait) {
  Idleness thread;
  thread.note_effort(1000);
  EXPECT_FALSE(thread.should_yield());
  thread.note_yield(900us, kNow);
  EXPECT_EQ(thread.patience(), Idleness::kLeastPatience);
  EXPECT_TRUE(thread.should_yield());
  EXPECT_TRUE(thread.shares_processor());
  EXPECT_FALSE(thread.has_switched_lately(kNow + 1s));
}

TEST(Idleness, StaysPatientBesideAThreadThatComputes) {
  Idleness thread;
  thread.note_yield(3ms, kNow);
  EXPECT_EQ(thread.patience(), Idleness::kMostPatience);
  thread.note_yield(20us, kNow);
  for (int turn = 0; turn < 9; ++turn) thread.note_yield(3ms, kNow);
  EXPECT_EQ(thread.patience(), Idleness::kMostPatience);
}

TEST(Idleness, RecoversOnceItHasTheProcessorToItself) {
  Idleness thread;
  thread.note_yield(5us, kNow);
  for (int turn = 0; turn < 64; ++turn) thread.note_yield(300ns, kNow);
  EXPECT_EQ(thread.patience(), Idleness::kMostPatience);
  EXPECT_FALSE(thread.shares_processor());
}

}  // namespace
}  // namespace weft
