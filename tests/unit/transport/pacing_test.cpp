#include "transport/stream/pacing.h"

#include <gtest/gtest.h>

namespace weft {
namespace {

class AReadPacer : public testing::Test {
 protected:
  struct Time {
    static Clock::time_point now() { return reading; }
    static inline Clock::time_point reading{std::chrono::seconds(1)};
  };

  // Returns in how many of so many rounds, 100 ns apart, a silent socket is read.
  int reads_in(int rounds) {
    int reads = 0;
    for (int round = 0; round < rounds; ++round, Time::reading += std::chrono::nanoseconds(100)) {
      if (!pacer.due()) continue;
      pacer.on_empty_read();
      ++reads;
    }
    return reads;
  }

  BasicReadPacer<Time> pacer;
};

TEST_F(AReadPacer, ReadsAtEveryRoundUntilASilenceHasLasted) {
  EXPECT_EQ(reads_in(64), 64);
  // After 16 us, a pause takes half a microsecond.
  reads_in(160);
  EXPECT_GE(reads_in(12), 2);
  reads_in(1300);
  EXPECT_EQ(reads_in(4000), 100);
  pacer.on_write();
  EXPECT_EQ(reads_in(64), 64);
}

TEST_F(AReadPacer, PausesOnlyInTheMiddleOfALongStream) {
  pacer.on_read(256 << 10, true);
  EXPECT_TRUE(pacer.due());
  pacer.on_read(256 << 10, true);
  EXPECT_EQ(reads_in(121), 1);
  pacer.on_read(256 << 10, false);
  EXPECT_TRUE(pacer.due());
}

}  // namespace
}  // namespace weft
