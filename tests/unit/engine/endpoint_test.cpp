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
    if (!connected) endpoint->use_address_book(book_);
    endpoint->inbox(0)->sinks.queue = tx.sinks.queue = &completions;
    queue.attach(*endpoint->inbox(0));
    endpoint->open(&port_, port_.address());
  }

  void dial_in(const LinkTraits& traits = kTcpTraits) {
    endpoint->on_link(std::make_unique<PuppetLink>(poller, traits, link));
    link->say(bytes_of(wire::Hello{{wire::Kind::kHello}, 1, peer}), {});
  }

  // A receive that has matched a long message, and waits for the data.
  void begin_long_message() {
    queue.post(Space::kPlain, {}, Buffer(memory.data(), kLong), {&memory});
    link->say(bytes_of(wire::Rts{{{wire::Kind::kRts, wire::kAwaitsCts}}, kLong}), {});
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
  queue.sinks.queue = &shared_completions;
  open();
  dial_in();
  begin_long_message();
  endpoint.reset();
  expect_only_failure(shared_completions, &memory, FI_ECONNABORTED);
  EXPECT_TRUE(completions.empty());
}

TEST_F(EndpointWithAPuppet, NoticesTheDeathOfAPeerThatSaidGoodbyeOnAnEarlierLink) {
  open();
  queue.post(Space::kPlain, {endpoint->source_id(0)}, Buffer(), {&memory});
  dial_in();
  link->say(bytes_of(wire::BaseHeader{wire::Kind::kGoodbye}), {});
  run_dry(poller);
  EXPECT_TRUE(completions.empty());

  dial_in();
  link->hang_up();
  run_dry(poller);
  expect_only_failure(completions, &memory, FI_ECONNRESET);
}

TEST_F(EndpointWithAPuppet, EndsEveryOperationIfItIsShutDownJustAfterItsLinkEnded) {
  open(true);
  endpoint->connect(peer, {});
  link->say(bytes_of(wire::Hello{{wire::Kind::kHello, wire::kConnecting}, 1, peer}), {});
  link->set_room(false);
  ASSERT_TRUE(endpoint->send(tx, {0, {&memory}, Space::kPlain}, Bytes(memory).first(8)));
  link->hang_up();
  endpoint->shut_down();
  expect_only_failure(completions, &memory, FI_ECANCELED);
  run_dry(poller);
  EXPECT_EQ(disconnections, 1);
}

TEST_F(EndpointWithAPuppet, ClosesALinkWithAContextOnlyIfThePeersDeviceMayWriteToItsBuffer) {
  open();
  for (const LinkTraits* traits : {&kTcpTraits, &kVerbsTraits}) {
    dial_in(*traits);
    begin_long_message();
    endpoint->close_context(endpoint->inbox(0)->sinks);
    run_dry(poller);
    EXPECT_EQ(queue.receives_in_use(), 0);
    EXPECT_EQ(link == nullptr, traits == &kVerbsTraits);
  }
}

}  // namespace
}  // namespace weft
