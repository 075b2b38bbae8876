#include "transport/wrapping/guarded_link.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rdma/fi_errno.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/event/poller.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Bytes text(std::string_view string) { return bytes_at(string.data(), string.size()); }

constexpr LinkTraits kTraits{"memory", kGuaranteedPayload, kGuaranteedPayload, kGuaranteedPayload};
constexpr Address::Secret kSecret{1, 2, 3};
constexpr std::string_view kKey = "correct horse battery staple";

// One direction. It carries headers only.
struct Wire {
  std::deque<std::string> in_flight;
  std::vector<std::string> history;
  size_t room = SIZE_MAX;
  bool finished = false;
};

class MemoryLink final : public Link {
 public:
  MemoryLink(Poller& poller, Wire& out, Wire& in) : Link(poller, kTraits), out_(out), in_(in) { activate(); }

  bool send(Bytes header, Bytes /*payload*/, bool /*more*/) override {
    EXPECT_FALSE(out_.finished);
    blocked_ = out_.in_flight.size() >= out_.room;
    if (blocked_) return false;
    out_.history.emplace_back(reinterpret_cast<const char*>(header.data()), header.size());
    out_.in_flight.push_back(out_.history.back());
    count_sent(header.size());
    return true;
  }
  void finish() override { out_.finished = true; }
  // Only compared with null.
  shm::ShmLink* as_shm() override { return reinterpret_cast<shm::ShmLink*>(this); }
  std::unique_ptr<Exposure> expose(MutableBytes /*buffer*/) override {
    return std::make_unique<Exposure>(Window{1, 2});
  }
  Push push(Window /*window*/, size_t /*offset*/, Bytes /*data*/) override { return Push::kTaken; }

 private:
  bool poll() override {
    if (std::exchange(blocked_, false)) user().on_room();
    take_input();
    if (in_.finished || (out_.finished && out_.in_flight.empty())) end(Failure(FI_ECONNRESET, "closed"));
    return false;
  }
  bool take_input() override {
    const std::deque<std::string> headers = std::exchange(in_.in_flight, {});
    std::vector<Frame> frames;
    size_t bytes = 0;
    for (const std::string& header : headers) {
      frames.push_back({text(header), {}});
      bytes += header.size();
    }
    if (!frames.empty()) deliver(frames, bytes);
    return false;
  }

  Wire& out_;
  Wire& in_;
  bool blocked_ = false;
};

struct Side final : LinkUser {
  void on_frame(Bytes header, Bytes /*payload*/) override {
    frames.emplace_back(reinterpret_cast<const char*>(header.data()), header.size());
  }
  void on_frames(std::span<const Frame> run) override {
    longest_run = std::max(longest_run, run.size());
    LinkUser::on_frames(run);
  }
  void on_room() override { has_room = true; }
  void on_end(const Failure& failure) noexcept override { cause = failure; }

  std::unique_ptr<Link> link;
  std::vector<std::string> frames;
  size_t longest_run = 0;
  bool has_room = false;
  std::optional<Failure> cause;
};

struct GuardedLinkTest : testing::Test {
  void start(Side& side, std::string_view key, Clock::duration patience = 1h) {
    start_with(side, {text(key)}, patience);
  }

  void start_with(Side& side, const Credentials& credentials, Clock::duration patience = 1h) {
    const bool dialed = &side == &dialer;
    auto bare = std::make_unique<MemoryLink>(poller, dialed ? forth : back, dialed ? back : forth);
    side.link = guard_link(std::move(bare), credentials, dialed, patience);
    side.link->attach(side);
  }

  static void settle(Poller& which) {
    for (int round = 0; round < 20; ++round) which.progress();
  }

  static void expect_rejected(const Side& side, const char* words) {
    ASSERT_TRUE(side.cause);
    EXPECT_EQ(side.cause->code(), FI_EKEYREJECTED);
    EXPECT_THAT(side.cause->what(), HasSubstr(words));
    EXPECT_THAT(side.frames, IsEmpty());
    EXPECT_FALSE(side.has_room);
  }

  // What each side said in a handshake that succeeded, with everything put back as it was.
  std::pair<Wire, Wire> eavesdrop() {
    start(dialer, kKey);
    start(acceptor, kKey);
    settle(poller);
    EXPECT_TRUE(dialer.has_room);
    dialer = {};
    acceptor = {};
    return {std::exchange(forth, {}), std::exchange(back, {})};
  }

  Poller poller, other_poller;
  Wire forth, back;
  Side dialer, acceptor;
};

TEST_F(GuardedLinkTest, ASecretCostsNoRoundTrip) {
  start_with(dialer, {.secret = kSecret});
  EXPECT_TRUE(dialer.link->send(text("question"), {}, false));
  start_with(acceptor, {.secret = kSecret});
  acceptor.link->receive();
  EXPECT_THAT(acceptor.frames, ElementsAre("question"));
  EXPECT_THAT(back.history, IsEmpty());
  EXPECT_EQ(dialer.link->bytes_sent(), 8U);
  EXPECT_EQ(acceptor.link->bytes_received(), 8U);
  EXPECT_FALSE(poller.needs_progress());
}

TEST_F(GuardedLinkTest, AWrongSecretIsRefusedWithAReason) {
  for (size_t byte = 0; byte < kSecret.size(); ++byte) {
    dialer = {};
    acceptor = {};
    forth = back = {};
    Address::Secret guess = kSecret;
    guess[byte] ^= 1;
    start_with(dialer, {.secret = guess});
    start_with(acceptor, {.secret = kSecret});
    EXPECT_TRUE(dialer.link->send(text("question"), {}, false));
    settle(poller);
    expect_rejected(acceptor, "the secret of another endpoint");
    ASSERT_EQ(dialer.frames.size(), 1U);
    EXPECT_THAT(explain_guard_frame(text(dialer.frames[0])).what(), HasSubstr("fi_getname"));
  }
}

TEST_F(GuardedLinkTest, TheKeyDoesNotReplaceTheSecret) {
  start(dialer, kKey);
  start_with(acceptor, {text(kKey), kSecret});
  settle(poller);
  expect_rejected(dialer, "fi_getname");
  expect_rejected(acceptor, "did not present the secret");
}

TEST_F(GuardedLinkTest, TheSecretDoesNotReplaceTheKey) {
  start_with(dialer, {.secret = kSecret});
  start_with(acceptor, {text(kKey), kSecret});
  EXPECT_TRUE(dialer.link->send(text("question"), {}, false));
  settle(poller);
  expect_rejected(acceptor, "the peer has none");
}

TEST_F(GuardedLinkTest, OffersTheQuickPathsOnceOpen) {
  start_with(dialer, {text(kKey), kSecret});
  start_with(acceptor, {text(kKey), kSecret});
  EXPECT_EQ(dialer.link->as_shm(), nullptr);
  settle(poller);
  EXPECT_NE(dialer.link->as_shm(), nullptr);
  EXPECT_NE(acceptor.link->as_shm(), nullptr);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(dialer.link->send(text("question"), {}, false));
  acceptor.link->receive();
  EXPECT_EQ(acceptor.longest_run, 3U);
}

TEST_F(GuardedLinkTest, OpensOnceBothHaveProvedTheKey) {
  forth.room = back.room = 1;
  start(dialer, kKey);
  start(acceptor, kKey);
  EXPECT_TRUE(poller.needs_progress());
  EXPECT_FALSE(dialer.link->send(text("too soon"), {}, false));
  EXPECT_EQ(dialer.link->expose({}), nullptr);
  EXPECT_EQ(dialer.link->push({}, 0, {}), Link::Push::kNoRoom);

  settle(poller);
  ASSERT_TRUE(dialer.has_room && acceptor.has_room);
  EXPECT_FALSE(poller.needs_progress());
  EXPECT_NE(dialer.link->expose({}), nullptr);
  EXPECT_EQ(dialer.link->push({}, 0, {}), Link::Push::kTaken);
  EXPECT_TRUE(dialer.link->send(text("question"), {}, false));
  EXPECT_TRUE(acceptor.link->send(text("a reply."), {}, false));
  acceptor.link->receive();
  EXPECT_THAT(acceptor.frames, ElementsAre("question"));

  acceptor.link->finish();
  settle(poller);
  EXPECT_THAT(dialer.frames, ElementsAre("a reply."));
  EXPECT_TRUE(dialer.cause && acceptor.cause);
  for (const Wire& wire : {forth, back}) EXPECT_THAT(wire.history, Each(Not(HasSubstr("horse"))));
}

TEST_F(GuardedLinkTest, BothSidesNameAWrongKey) {
  start(dialer, "incorrect horse");
  start(acceptor, kKey);
  settle(poller);
  expect_rejected(dialer, "rejected our");
  expect_rejected(acceptor, "different");
  EXPECT_FALSE(poller.needs_progress());
}

TEST_F(GuardedLinkTest, TellsAPeerWithoutAKey) {
  forth.in_flight = {"greeting", "and data"};
  start(acceptor, kKey);
  settle(poller);
  ASSERT_THAT(back.in_flight, Not(IsEmpty()));
  EXPECT_EQ(text(back.in_flight.front())[0], kGuardMark);
  back.in_flight.clear();
  settle(poller);
  expect_rejected(acceptor, "has none");
}

TEST_F(GuardedLinkTest, RefusesAReplayedDialer) {
  const auto recording = eavesdrop().first.history;
  forth = {.in_flight = {recording.begin(), recording.end()}, .finished = true};
  forth.in_flight.emplace_back("and data");
  start(acceptor, kKey);
  settle(poller);
  expect_rejected(acceptor, "different");
}

TEST_F(GuardedLinkTest, RefusesAReplayedAcceptor) {
  const auto recording = eavesdrop().second.history;
  back = {.in_flight = {recording.begin(), recording.end()}, .finished = true};
  start(dialer, kKey);
  settle(poller);
  expect_rejected(dialer, "different");
}

TEST_F(GuardedLinkTest, RefusesItsOwnReflection) {
  dialer.link = guard_link(std::make_unique<MemoryLink>(poller, forth, forth), {text(kKey)}, true);
  dialer.link->attach(dialer);
  settle(poller);
  expect_rejected(dialer, "different");
}

TEST_F(GuardedLinkTest, RefusesStepsThatAreShortOrOutOfOrder) {
  const std::string proof = eavesdrop().first.history.at(1);
  for (const auto& [frame, words] : {std::pair(proof, "out of order"), {proof.substr(0, 8), "malformed"}}) {
    acceptor = {};
    back = {};
    forth = {.in_flight = {frame}, .finished = true};
    start(acceptor, kKey);
    settle(poller);
    expect_rejected(acceptor, words);
  }
}

TEST_F(GuardedLinkTest, OnlyTheAcceptorGivesUpOnSilence) {
  forth.room = 0;
  start(dialer, kKey, 1ms);
  start(acceptor, kKey, 5ms);
  while (!acceptor.cause) poller.progress();
  EXPECT_EQ(acceptor.cause->code(), FI_ETIMEDOUT);
  EXPECT_FALSE(dialer.cause);
}

TEST_F(GuardedLinkTest, ChangesPollersInMidHandshake) {
  start(dialer, kKey);
  start(acceptor, kKey);
  poller.progress();
  for (const Side* side : {&dialer, &acceptor}) {
    side->link->leave_poller();
    side->link->join_poller(other_poller);
  }
  EXPECT_TRUE(poller.tasks().empty());
  settle(other_poller);
  EXPECT_TRUE(dialer.has_room && acceptor.has_room);
}

}  // namespace
}  // namespace weft
