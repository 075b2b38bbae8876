// Handing a link from one user to the next.
#include "transport/link.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rdma/fi_errno.h>

#include <string>

#include "base/event/poller.h"
#include "transport/thresholds.h"
#include "transport/wrapping/shaken_link.h"

namespace weft::link_test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct ScriptedLink final : Link {
  explicit ScriptedLink(Poller& poller) : Link(poller, kTcpTraits) {}

  bool send(Bytes /*header*/, Bytes /*payload*/, bool /*more*/) override { return true; }
  void finish() override {}
  bool take_input() override {
    for (const uint64_t number : std::exchange(arrived, {})) deliver(bytes_of(number), {});
    return true;
  }
  using Link::end;

  std::vector<uint64_t> arrived;
};

struct Recorder final : LinkUser {
  void on_frame(Bytes header, Bytes /*payload*/) override {
    const auto number = load<uint64_t>(header.data());
    if (number == 0) fail(FI_EPROTO, "bad frame");
    heard.push_back(std::to_string(number));
  }
  void on_batch_end() override { heard.emplace_back("batch end"); }
  void on_room() override {}
  void on_end(const Failure& cause) noexcept override { heard.emplace_back(cause.what()); }

  std::vector<std::string> heard;
};

struct PutBack : testing::Test {
  PutBack() { link.attach(first); }

  void hand_over(std::initializer_list<uint64_t> numbers) {
    std::vector<OwnedFrame> frames;
    for (const uint64_t number : numbers) frames.emplace_back(bytes_of(number), Bytes());
    link.put_back(std::move(frames));
    link.attach(second);
  }

  Poller poller;
  ScriptedLink link{poller};
  Recorder first;
  Recorder second;
};

TEST_F(PutBack, FramesComeOnceAndBeforeNewOnes) {
  link.arrived = {3};
  hand_over({1, 2});
  link.receive();
  link.receive();
  EXPECT_THAT(second.heard, ElementsAre("1", "2", "batch end", "3"));
}

TEST_F(PutBack, AnEarlierEndIsReportedAgain) {
  link.end({FI_ECONNRESET, "gone"});
  hand_over({1});
  link.receive();
  link.receive();
  EXPECT_THAT(first.heard, ElementsAre("gone"));
  EXPECT_THAT(second.heard, ElementsAre("1", "batch end", "gone"));
}

TEST_F(PutBack, ALaterEndWaitsForTheFrames) {
  hand_over({1});
  link.end({FI_ECONNRESET, "gone"});
  EXPECT_THAT(second.heard, IsEmpty());
  link.receive();
  EXPECT_THAT(second.heard, ElementsAre("1", "batch end", "gone"));
}

TEST_F(PutBack, ARefusedFrameEndsTheLink) {
  link.arrived = {3};
  hand_over({1, 0, 2});
  link.receive();
  EXPECT_THAT(second.heard, ElementsAre("1", "bad frame"));
}

TEST_F(PutBack, ARefusedFrameIsTheCauseEvenAfterAnEnd) {
  link.end({FI_ECONNRESET, "gone"});
  hand_over({0});
  link.receive();
  EXPECT_THAT(second.heard, ElementsAre("bad frame"));
}

TEST(WrappedLink, TakesTheFramesThatItHoldsToAnotherPoller) {
  for (uint64_t seed = 1; seed <= 16; ++seed) {
    Poller before;
    Poller after;
    Recorder user;
    auto bare = std::make_unique<ScriptedLink>(before);
    ScriptedLink& inner = *bare;
    const std::unique_ptr<Link> link = shake_link(std::move(bare), Dice(seed));
    link->attach(user);
    inner.arrived = {1, 2, 3};
    inner.receive();
    link->leave_poller();
    link->join_poller(after);
    EXPECT_TRUE(before.tasks().empty());
    for (const auto end = Clock::now() + std::chrono::seconds(20); after.needs_progress(); after.progress())
      ASSERT_LT(Clock::now(), end);
    std::erase(user.heard, "batch end");
    EXPECT_THAT(user.heard, ElementsAre("1", "2", "3"));
  }
}

}  // namespace
}  // namespace weft::link_test
