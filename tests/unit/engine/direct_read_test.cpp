#include <gtest/gtest.h>

#include <vector>

#include "engine/tx/read.h"

namespace weft {
namespace {

class UntakenFrames final : public DirectReads {
 public:
  explicit UntakenFrames(std::vector<wire::Kind> kinds) : kinds_(std::move(kinds)) {}

  std::unique_ptr<SourceOffer> offer(Bytes /*source*/) override { return nullptr; }
  std::unique_ptr<SharedRegion> share(const RegionView& /*region*/) override { return nullptr; }
  [[nodiscard]] bool is_offering() const override { return false; }
  bool pull(Window /*source*/, MutableBytes /*missing*/, size_t /*offset*/) noexcept override {
    return false;
  }
  bool read(uint64_t /*key*/, uint64_t /*address*/, MutableBytes /*to*/) noexcept override { return false; }
  bool all_untaken_frames(const std::function<bool(Bytes header)>& test) const override {
    return std::ranges::all_of(kinds_,
                               [&](wire::Kind kind) { return test(bytes_of(wire::BaseHeader{kind})); });
  }

 private:
  std::vector<wire::Kind> kinds_;
};

bool may_go_direct(TxOperation::Phase phase, std::vector<wire::Kind> untaken) {
  return keeps_order_if_direct(phase, UntakenFrames(std::move(untaken)));
}

TEST(ADirectRead, PassesOnlyFramesThatLeaveTheRegionAlone) {
  using enum wire::Kind;
  for (const auto phase : {TxOperation::Phase::kQueued, TxOperation::Phase::kAwaitingAnswer}) {
    for (const wire::Kind kind : {kAck, kCts, kCreditRequest, kCredit, kPart})
      EXPECT_TRUE(may_go_direct(phase, {kind, kRead, kind})) << static_cast<int>(kind);
    for (const wire::Kind kind : {kEager, kRts, kData, kWrite, kAtomic, kRepeat, kResult}) {
      EXPECT_FALSE(may_go_direct(phase, {kind, kRead})) << static_cast<int>(kind);
      EXPECT_FALSE(may_go_direct(phase, {kRead, kind})) << static_cast<int>(kind);
    }
  }
}

// The target may have taken a later message too, and its program acted on that.
TEST(ADirectRead, DoesNotReplaceARequestThatTheTargetHasTaken) {
  EXPECT_TRUE(may_go_direct(TxOperation::Phase::kQueued, {}));
  EXPECT_FALSE(may_go_direct(TxOperation::Phase::kAwaitingAnswer, {}));
  EXPECT_FALSE(may_go_direct(TxOperation::Phase::kAwaitingAnswer, {wire::Kind::kAck}));
}

}  // namespace
}  // namespace weft
