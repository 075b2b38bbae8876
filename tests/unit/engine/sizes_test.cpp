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

TEST(Sizes, AWaitingMessageCosts200BytesWithOneIndexAndNoMoreThanItsChargeWithAll) {
  constexpr size_t kAllocatorOverhead = 24;
  constexpr size_t kMessage = sizeof(Unexpected) + kAllocatorOverhead;
  EXPECT_LE(kMessage + (sizeof(void*) + PositionIndex::kBytesPerPosition) * 3 / 2, 200U);
  EXPECT_LE((kMessage + WaitingMessages<Unexpected, Unexpected::Pointer>::kIndexBytesPerMessage), 250U);
  static_assert(wire::kMessageCost >= 250);
}

}  // namespace
}  // namespace weft
