// Orders of events that real links produce too seldom to wait for.
#include "engine/endpoint/endpoint.h"

#include <gtest/gtest.h>

#include "fuzz/puppet.h"

namespace weft {
namespace {

using fuzz::PuppetLink;
using fuzz::run_dry;

class EndpointWithAPuppet : public testing::Test, private ConnectionObserver {
 protected:
  static constexpr size_t kLong = 1 << 20;

  ~EndpointWithAPuppet() override {
    endpoint.reset();
    run_dry(poller);
  }

  void open(bool connected = false) {
    endpoint.emplace(Endpoint::Options{.incarnation = 1, .connection = connected ? observer() : nullptr},
                     regions_, kCoreLog);
    book_.insert(peer);
    if (!connected) endpoint->directory.use_address_table(book_);
    bind(endpoint->rx.sinks, completions);
    bind(tx.sinks, completions);
    queue.attach(endpoint->rx);
    if (!connected) endpoint->peers().open(port_, port_.address());
    if (connected) endpoint->connection().connect(port_, port_.address(), peer, {});
  }

  static void bind(CompletionSinks& sinks, CompletionQueue& to) {
    sinks.rebind([&](SinkBindings& bound) { bound.queue = &to; });
  }

  void dial_in(const LinkTraits& traits = kTcpTraits) {
    endpoint->peers().on_link(std::make_unique<PuppetLink>(poller, traits, link));
    link->say(wire::encode(wire::hello(peer, 1)), {});
    link->say(wire::encode(wire::credit(wire::kMostCredit)), {});
  }

  // From now on, the first word of each header that we send goes to `sent`.
  void overhear() {
    link->on_send = [this](Bytes header, Bytes /*payload*/) {
      sent.push_back(wire::decode<wire::BaseHeader>(header));
    };
  }
  [[nodiscard]] size_t count_sent(wire::Kind kind) const {
    return std::ranges::count(sent, kind, &wire::BaseHeader::kind);
  }
  bool send(size_t size, fi_addr_t to = 0) {
    return endpoint->initiator.send(tx, {to, {}, Space::kPlain}, Bytes(memory).first(size));
  }
  fi_addr_t insert(const Address& address) { return book_.insert(address); }

  // A receive that has matched a long message, and waits for the data.
  void begin_long_message() {
    queue.post(Space::kPlain, {}, Buffer(memory.data(), kLong), {&memory});
    link->say(wire::encode(wire::rts(Space::kPlain, wire::kAwaitsCts, 0, 0, 0, kLong)), {});
  }

  static void expect_only_failure(CompletionQueue& from, const void* context, int code) {
    ASSERT_TRUE(from.has_failure());
    const FailedCompletion failure = from.pop_failure();
    EXPECT_EQ(failure.completion.entry.op_context, context);
    EXPECT_EQ(failure.cause.code(), code) << failure.cause.what();
    EXPECT_TRUE(from.empty());
  }

  const Address peer = Address::named("peer");
  std::vector<std::byte> memory = std::vector<std::byte>(kLong);
  int disconnections = 0;
  std::vector<wire::BaseHeader> sent;
  PuppetLink* link = nullptr;
  Poller poller;
  CompletionQueue completions;
  CompletionQueue shared_completions;
  TxContext tx{kCoreLog, 8};
  MatchQueue queue{kCoreLog};
  std::optional<Endpoint> endpoint;

 private:
  ConnectionObserver* observer() { return this; }
  void on_connected(Bytes /*user_data*/) override {}
  void on_not_connected(const Failure& cause, std::optional<Bytes> /*user_data*/) noexcept override {
    ADD_FAILURE() << cause.what();
  }
  void on_disconnected() noexcept override { ++disconnections; }

  fuzz::PuppetPort port_{poller, kTcpTraits, false, link};
  AddressTable book_{0, false};
  RegionTable regions_;
};

TEST_F(EndpointWithAPuppet, GivesASharedContextItsReceiveBackWhenItClosesInMidMessage) {
  queue.shared = true;
  bind(queue.sinks, shared_completions);
  open();
  dial_in();
  begin_long_message();
  endpoint.reset();
  expect_only_failure(shared_completions, &memory, FI_ECONNABORTED);
  EXPECT_TRUE(completions.empty());
}

TEST_F(EndpointWithAPuppet, NeedsProgressUntilAPeerThatWasAcceptedHasGreeted) {
  open();
  endpoint->peers().on_link(std::make_unique<PuppetLink>(poller, kShmTraits, link));
  EXPECT_TRUE(poller.needs_progress());
  link->say(wire::encode(wire::hello(peer, 1)), {});
  run_dry(poller);
  EXPECT_FALSE(poller.needs_progress());
}

TEST_F(EndpointWithAPuppet, NoticesTheDeathOfAPeerThatSaidGoodbyeOnAnEarlierLink) {
  open();
  queue.post(Space::kPlain, {endpoint->peers().source_id(0)}, Buffer(), {&memory});
  dial_in();
  link->say(wire::encode(wire::goodbye()), {});
  run_dry(poller);
  EXPECT_TRUE(completions.empty());

  dial_in();
  link->hang_up();
  run_dry(poller);
  expect_only_failure(completions, &memory, FI_ECONNRESET);
}

TEST_F(EndpointWithAPuppet, EndsEveryOperationIfItIsShutDownJustAfterItsLinkEnded) {
  open(true);
  link->say(wire::encode(wire::hello(peer, 1, true)), {});
  link->set_room(false);
  ASSERT_TRUE(endpoint->initiator.send(tx, {0, {&memory}, Space::kPlain}, Bytes(memory).first(8)));
  link->hang_up();
  endpoint->connection().shut_down();
  expect_only_failure(completions, &memory, FI_ECANCELED);
  run_dry(poller);
  EXPECT_EQ(disconnections, 1);
}

TEST_F(EndpointWithAPuppet, ClosesALinkWithAContextOnlyIfThePeersDeviceMayWriteToItsBuffer) {
  open();
  for (const LinkTraits* traits : {&kTcpTraits, &kVerbsTraits}) {
    dial_in(*traits);
    begin_long_message();
    endpoint->close_rx();
    run_dry(poller);
    EXPECT_EQ(queue.receives_in_use(), 0);
    EXPECT_EQ(link == nullptr, traits == &kVerbsTraits);
  }
}

TEST_F(EndpointWithAPuppet, SendsRepeatsOnlyToAPeerThatListsThem) {
  open();
  for (const wire::Features features : {wire::Features{0}, wire::kRepeats}) {
    wire::Hello hello = wire::hello(peer, 1);
    hello.features = features;
    endpoint->peers().on_link(std::make_unique<PuppetLink>(poller, kTcpTraits, link));
    link->say(wire::encode(hello), {});
    ASSERT_TRUE(send(8));
    overhear();
    for (int i = 0; i < 3; ++i)
      ASSERT_TRUE(endpoint->initiator.try_update(tx, 0, {nullptr, FI_INJECT | kNoEntry},
                                                 QuickWrite{{0, 8, 1}}, Bytes(memory).first(8)));
    EXPECT_EQ(count_sent(wire::Kind::kRepeat), features == 0 ? 0 : 2);
    link->hang_up();
    run_dry(poller);
  }
}

TEST_F(EndpointWithAPuppet, ReachesOtherPeersWhileOneHasFilledTheTransmitQueue) {
  open();
  dial_in();
  link->set_room(false);
  PuppetLink* const stopped = link;
  for (size_t i = 0; i < tx.depth; ++i) ASSERT_TRUE(send(8));
  EXPECT_FALSE(send(8));
  const fi_addr_t healthy = insert(Address::named("healthy"));
  for (size_t i = 0; i < tx.depth; ++i) EXPECT_TRUE(send(kLong, healthy));
  EXPECT_FALSE(send(kLong, healthy));
  stopped->hang_up();
}

TEST_F(EndpointWithAPuppet, GivesAMatchedMessageItsShareOfALinkThatLaterOnesWouldFill) {
  open();
  dial_in();
  overhear();
  ASSERT_TRUE(send(kLong));
  link->set_room(false);
  link->say(wire::encode(wire::cts(sent.back().id, kLong)), {});
  // The link takes one frame at a time, and a small message is always waiting.
  link->on_send = [this](Bytes header, Bytes /*payload*/) {
    sent.push_back(wire::decode<wire::BaseHeader>(header));
    link->set_room(false);
  };
  const size_t small = kTcpTraits.eager_limit;
  const auto is_last = [](const wire::BaseHeader& header) { return (header.flags & wire::kLast) != 0; };
  while (std::ranges::none_of(sent, is_last)) {
    ASSERT_LT(count_sent(wire::Kind::kEager) * small, 2 * kLong);
    while (send(small)) {
    }
    link->set_room(true);
  }
  EXPECT_GT(count_sent(wire::Kind::kEager), 0);
  link->hang_up();
}

TEST_F(EndpointWithAPuppet, SendsNoMoreThanItsCreditEvenAfterItHasClosed) {
  open();
  ASSERT_TRUE(send(8));
  overhear();
  link->say(wire::encode(wire::hello(peer, 1)), {});
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(send(kLargestCopied));
  endpoint.reset();
  run_dry(poller);
  EXPECT_EQ(count_sent(wire::Kind::kData), 1);
  EXPECT_EQ(count_sent(wire::Kind::kCreditRequest), 1);

  link->say(wire::encode(wire::credit(kLargestCopied)), {});
  EXPECT_EQ(count_sent(wire::Kind::kData), 2);
  link->say(wire::encode(wire::credit(kLargestCopied)), {});
  EXPECT_EQ(count_sent(wire::Kind::kData), 3);
  EXPECT_EQ(sent.back().kind, wire::Kind::kGoodbye);
}

TEST_F(EndpointWithAPuppet, AsksAgainForCreditThatWasDeniedOnceItsThrottleIsLifted) {
  open();
  ASSERT_TRUE(send(8));
  overhear();
  link->say(wire::encode(wire::hello(peer, 1)), {});
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(send(kLargestCopied));
  endpoint.reset();
  link->say(wire::encode(wire::throttle(wire::Throttle::kData)), {});
  link->say(wire::encode(wire::credit(64 * kKiB, true)), {});
  EXPECT_EQ(count_sent(wire::Kind::kCreditRequest), 1);
  link->say(wire::encode(wire::throttle(wire::Throttle::kOff)), {});
  EXPECT_EQ(count_sent(wire::Kind::kCreditRequest), 2);
  link->hang_up();
}

TEST_F(EndpointWithAPuppet, OffersNothingButItsGreetingAtAPlainAddressUntilItIsGreeted) {
  const Address plain = Address::loopback(kIpv4Family).with_port(7);
  open();
  ASSERT_TRUE(send(8, insert(plain)));
  overhear();
  EXPECT_TRUE(completions.empty());
  link->say(wire::encode(wire::hello(plain, 1)), {});
  EXPECT_EQ(count_sent(wire::Kind::kEager), 1);
  link->hang_up();
}

TEST_F(EndpointWithAPuppet, InvitesLongMessagesWhileTheirReceivesAreWaiting) {
  constexpr size_t kSize = kLargestCopied + 1;
  open();
  dial_in();
  overhear();
  queue.post(Space::kPlain, {}, Buffer(memory.data(), kLong), {&memory});
  for (const uint32_t id : {0, 1}) {
    link->say(wire::encode(wire::rts(Space::kPlain, wire::kAwaitsCts, id, 0, 0, kSize)), {});
    EXPECT_EQ(sent.back().kind, wire::Kind::kInvite);
    EXPECT_EQ(sent.back().detail, id == 0 ? 1 : 0);
  }
  for (const bool invited : {false, true}) {
    link->say(wire::encode(wire::invite(invited)), {});
    ASSERT_TRUE(send(kSize));
    EXPECT_EQ(count_sent(wire::Kind::kData), invited ? 1 : 0);
  }
  link->hang_up();
}

TEST_F(EndpointWithAPuppet, KeepsItsMessagesWhenAskedToUnlessAWriteIsBehindThem) {
  open();
  dial_in();
  overhear();
  link->say(wire::encode(wire::throttle(wire::Throttle::kMessages)), {});
  ASSERT_TRUE(send(8));
  EXPECT_TRUE(sent.empty());
  const RemoteAccess write{0, {}, RemoteAccess::Direction::kWrite, 0, Buffer(memory.data(), 8), {{0, 8, 1}}};
  ASSERT_TRUE(endpoint->initiator.post(tx, write));
  ASSERT_EQ(sent.size(), 2);
  EXPECT_EQ(sent[0].kind, wire::Kind::kRts);
  EXPECT_EQ(sent[1].kind, wire::Kind::kWrite);
  link->hang_up();
}

TEST_F(EndpointWithAPuppet, HeedsAThrottleAfterItHasClosed) {
  open();
  dial_in();
  overhear();
  link->say(wire::encode(wire::throttle(wire::Throttle::kData)), {});
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(send(kLargestCopied));
  endpoint.reset();
  run_dry(poller);
  EXPECT_EQ(count_sent(wire::Kind::kRts), 3);
  EXPECT_EQ(sent.size(), 3);

  link->say(wire::encode(wire::cts(sent[2].id, kLargestCopied)), {});
  EXPECT_EQ(sent.size(), 4);
  EXPECT_EQ(sent.back().id, sent[2].id);

  link->say(wire::encode(wire::throttle(wire::Throttle::kOff)), {});
  EXPECT_EQ(count_sent(wire::Kind::kData), 3);
  EXPECT_EQ(sent.back().kind, wire::Kind::kGoodbye);
}

}  // namespace
}  // namespace weft
