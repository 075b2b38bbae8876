// Every message touches these, so one that grows costs cache lines. Raise a bound only with a measurement.
#include <gtest/gtest.h>

#include "engine/endpoint/endpoint.h"

namespace weft {
namespace {

TEST(Sizes, OfHotStructs) {
  EXPECT_LE(sizeof(Receive), 208U);
  EXPECT_LE(sizeof(Unexpected), 88U);
  EXPECT_LE(sizeof(TxOperation), 488U);
  EXPECT_LE(sizeof(Completion), 56U);
}

TEST(Sizes, OfWireHeaders) {
  EXPECT_LE(sizeof(wire::BaseHeader), 8U);
  EXPECT_LE(wire::Eager::kShortSize, 16U);
  EXPECT_LE(sizeof(wire::Eager), 24U);
  EXPECT_LE(sizeof(wire::Rts), 32U);
  EXPECT_LE(sizeof(wire::Cts), 32U);
  EXPECT_LE(sizeof(wire::Chunk), 16U);
  EXPECT_LE(sizeof(wire::Repeat), 16U);
  EXPECT_LE(sizeof(wire::Write) + sizeof(wire::Segment), 40U);
  EXPECT_LE(sizeof(wire::Read) + sizeof(wire::Segment), 48U);
  EXPECT_LE(sizeof(wire::Atomic) + sizeof(wire::Segment), 48U);
}

TEST(Sizes, AWaitingMessageWithOneIndexEntryCostsNoMoreThanItIsCharged) {
  constexpr size_t kAllocatorOverhead = 16;
  EXPECT_LE(sizeof(Unexpected) + kAllocatorOverhead + sizeof(WaitingEntry) + sizeof(void*),
            Budget::kOverhead);
}

}  // namespace
}  // namespace weft
