// Connections that break between live peers.
#include <gmock/gmock.h>
#include <rdma/fi_rma.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "fixture/hosts.h"
#include "fixture/node.h"

namespace weft::faults {
namespace {

using testing::HasSubstr;

class Sessions : public OnProvider {
 protected:
  void SetUp() override {
    if (!can_make_namespaces()) GTEST_SKIP() << "this needs root or unprivileged user namespaces";
  }

  static Node::Options on_cable() { return {.provider = provider(), .host = nullptr}; }

  // Only the sender of the packet hears of it. A reset in answer to a SYN would be a refusal.
  static void reset_one_packet_in(int packets, const Host& receiver) {
    receiver.run("echo 0 >/proc/sys/net/ipv4/icmp_ratelimit");
    receiver.run(fmt::format(
        "nft 'add table ip resets; add chain ip resets in {{ type filter hook input priority 0; }};"
        " add rule ip resets in tcp flags & (syn | rst) == 0 numgen random mod {} 0 reject with tcp reset;"
        " add rule ip resets in meta l4proto udp numgen random mod {} 0 reject'",
        packets, 3 * packets));
  }

  void expect_gap_after(const std::function<void(Node&, fi_addr_t peer)>& lost_operation,
                        bool receiver_calls_first = false) const;

  std::array<Mailbox, 2> boxes;
};

constexpr std::string_view kBroke = "broke; dialing again";

TEST_P(Sessions, CarryEveryOperationOnceAndInOrderThroughResets) {
  constexpr int kBreaks = 50;
  constexpr size_t kRegion = 300 * kKiB;
  constexpr uint64_t kGoOn = 1000;
  const TwoHosts hosts;
  for (const Host* host : {&hosts.east, &hosts.west}) reset_one_packet_in(40, *host);
  const Cue enough;
  const auto play = [&](const Host& host, int side) {
    host.enter();
    set("FI_LOG_LEVEL", "info");
    Node::Options options = on_cable();
    options.region_size = kRegion;
    // Its handshake is then broken too.
    options.auth_key = provider() == "weft" ? "a key" : "";
    Node node(options);
    boxes[side].put(node.card());
    const Card card = boxes[1 - side].get();
    const fi_addr_t peer = node.meet(card);
    for (uint64_t round = 0, last = 0; last == 0; ++round) {
      const std::array<size_t, 6> sizes{8, 4 * kKiB, 8, 48 * kKiB, 8, 300 * kKiB};
      const Op sum = node.fetch_add(peer, card);
      std::vector<Op> operations{sum, node.write(peer, card, kRegion), node.read(peer, card, kRegion)};
      for (uint64_t tag = 0; tag < sizes.size(); ++tag)
        operations.push_back(node.send(peer, tag, sizes[tag]));
      for (uint64_t tag = 0; tag < sizes.size(); ++tag) {
        const Op message = node.receive(peer, Node::kAnyTag, sizes[tag]);
        node.complete(message);
        ASSERT_EQ(message->tag, tag);
      }
      node.complete(operations);
      ASSERT_EQ(std::memcmp(sum->buffer.get(), &round, sizeof round), 0) << "in round " << round;

      // Both stop after the same round, with nothing left for the other to answer.
      const uint64_t mine = enough.given() ? 1 : 0;
      node.complete(node.send(peer, kGoOn + mine));
      const Op theirs = node.receive(peer, Node::kAnyTag);
      node.complete(theirs);
      last = mine + theirs->tag - kGoOn;
    }
  };
  Process east([&] { play(hosts.east, 0); });
  Process west([&] { play(hosts.west, 1); });
  await([&] { return east.log_lines_with(kBroke) + west.log_lines_with(kBroke) >= kBreaks || east.ended(); });
  enough.give();
}

// The closing side has no listener any more, whether it had dialed or accepted.
TEST_P(Sessions, DeliverWhatAClosedEndpointHadAcceptedThroughResets) {
  constexpr uint64_t kMessages = 200;
  for (const bool sender_dials : {true, false}) {
    const TwoHosts hosts;
    const std::array<Mailbox, 2> cards;
    const Cue linked, cut, closed;
    const Process sender([&] {
      hosts.east.enter();
      Node node(on_cable());
      cards[0].put(node.card());
      const fi_addr_t peer = node.meet(cards[1].get());
      node.complete(sender_dials ? node.send(peer, kMessages, 8, FI_DELIVERY_COMPLETE)
                                 : node.receive(peer, kMessages));
      linked.give();
      node.serve_until(cut);
      for (uint64_t tag = 0; tag < kMessages; ++tag) node.inject(peer, tag, 4 * kKiB);
      node.close_endpoint();
      closed.give();
    });
    const Process receiver([&] {
      hosts.west.enter();
      Node node(on_cable());
      cards[1].put(node.card());
      const fi_addr_t peer = node.meet(cards[0].get());
      node.complete(sender_dials ? node.receive(peer, kMessages)
                                 : node.send(peer, kMessages, 8, FI_DELIVERY_COMPLETE));
      linked.give();
      for (uint64_t tag = 0; tag < kMessages; ++tag) node.complete(node.receive(peer, tag, 4 * kKiB));
    });
    linked.await(2);
    hosts.partition();
    cut.give();
    closed.await();
    reset_one_packet_in(10, hosts.west);
    hosts.heal();
  }
}

TEST_P(Sessions, OutlastASilenceThatEndsTheirConnection) {
  const TwoHosts hosts;
  const Cue linked, cut;
  const auto play = [&](const Host& host, int side) {
    host.enter();
    set("FI_WEFT_SILENCE_LIMIT", "20s");
    Node node(on_cable());
    boxes[side].put(node.card());
    const fi_addr_t peer = node.meet(boxes[1 - side].get());
    node.exchange(peer, 1);
    linked.give();
    node.serve_until(cut);
    node.exchange(peer, 2);
    node.exchange(peer, 3, kMiB);
  };
  const Process east([&] { play(hosts.east, 0); });
  const Process west([&] { play(hosts.west, 1); });
  linked.await(2);
  hosts.partition();
  cut.give();
  await([&] { return east.log_lines_with("trying on") != 0 && west.log_lines_with("trying on") != 0; });
  hosts.heal();
}

// The receiver has a longer limit, so only the sender can tell it.
void Sessions::expect_gap_after(const std::function<void(Node&, fi_addr_t peer)>& lost_operation,
                                bool receiver_calls_first) const {
  const TwoHosts hosts;
  const Cue linked, cut, gave_up, healed, turned_away;
  const Process sender([&] {
    hosts.east.enter();
    set("FI_WEFT_SILENCE_LIMIT", "2s");
    int losses = 0;
    Node::Options options = on_cable();
    options.on_loss = [&](int error, const std::string& cause) {
      EXPECT_EQ(error, FI_ETIMEDOUT);
      EXPECT_THAT(cause, HasSubstr("may not have arrived"));
      ++losses;
    };
    Node node(options);
    boxes[0].put(node.card());
    const fi_addr_t peer = node.meet(boxes[1].get());
    node.complete(node.send(peer, 1, 8, FI_DELIVERY_COMPLETE));
    linked.give();
    node.serve_until(cut);
    lost_operation(node, peer);
    node.serve_until([&] { return losses == 1; });
    gave_up.give();
    node.serve_until(receiver_calls_first ? turned_away : healed);
    node.complete(node.send(peer, 3, 8, FI_DELIVERY_COMPLETE));
  });
  const Process receiver([&] {
    hosts.west.enter();
    int losses = 0;
    Node::Options options = on_cable();
    options.region_size = kMiB;
    options.on_loss = [&](int error, const std::string& cause) {
      EXPECT_EQ(error, FI_ECONNRESET);
      EXPECT_THAT(cause, HasSubstr("may be missing"));
      ++losses;
    };
    Node node(options);
    boxes[1].put(node.card());
    const fi_addr_t peer = node.meet(boxes[0].get());
    node.complete(node.receive(peer, 1));
    // While the sender waits, its kernel may yet deliver what was lost. Nothing has the tag 4.
    const auto directed = node.receive(peer, receiver_calls_first ? 4 : Node::kAnyTag);
    if (receiver_calls_first) {
      EXPECT_EQ(node.wait(node.send(peer, 4, 8, FI_MATCH_COMPLETE)), FI_ETIMEDOUT);
    }
    EXPECT_EQ(node.wait(directed), FI_ECONNRESET);
    turned_away.give();
    node.complete(node.receive(FI_ADDR_UNSPEC, 3));
    EXPECT_EQ(losses, 1);
  });
  linked.await();
  // Only the sender's packets vanish.
  hosts.west.run(
      "nft 'add table ip lose; add chain ip lose in { type filter hook input priority 0; };"
      " add rule ip lose in tcp flags & syn == 0 drop; add rule ip lose in meta l4proto udp drop'");
  cut.give();
  gave_up.await();
  hosts.west.run("nft delete table ip lose");
  healed.give();
}

TEST_P(Sessions, ThatAreGivenUpReportTheGapOnBothSidesBeforeAnythingLater) {
  expect_gap_after([](Node& node, fi_addr_t peer) { node.complete(node.send(peer, 2)); });
}

TEST_P(Sessions, ThatAreGivenUpReportTheSameIfTheReceiverCallsFirst) {
  expect_gap_after([](Node& node, fi_addr_t peer) { node.complete(node.send(peer, 2)); }, true);
}

TEST_P(Sessions, ThatAreGivenUpReportALongInjectedWrite) {
  expect_gap_after([&](Node& node, fi_addr_t peer) {
    const Card card = boxes[1].get();
    const auto bytes = pattern(2, 20 * kKiB);
    ASSERT_EQ(fi_inject_write(node.endpoint(), bytes.data(), bytes.size(), peer, card.region_address,
                              card.region_key),
              0);
  });
}

TEST_P(Sessions, WaitAtFirstContactForAnInterfaceThatIsDown) {
  for (const bool own : {true, false}) {
    const TwoHosts hosts;
    const std::array<Mailbox, 2> cards;
    const Cue down;
    const Process sender([&] {
      hosts.east.enter();
      set("FI_WEFT_CONNECT_GRACE", "0");
      Node node(on_cable());
      cards[0].put(node.card());
      const fi_addr_t peer = node.meet(cards[1].get());
      down.await();
      node.complete(node.send(peer, 1, 8, FI_DELIVERY_COMPLETE));
    });
    const Process receiver([&] {
      hosts.west.enter();
      Node node(on_cable());
      cards[1].put(node.card());
      node.complete(node.receive(node.meet(cards[0].get()), 1));
    });
    for (const Mailbox& card : cards) std::ignore = card.get();
    // The other side's absence then shows after 0.3 s, where it would take 3.
    hosts.east.run(fmt::format("ip ntable change name arp_cache dev {} retrans 100", TwoHosts::kCable));
    const Host& host = own ? hosts.east : hosts.west;
    host.run(fmt::format("ip link set {} down", TwoHosts::kCable));
    down.give();
    std::this_thread::sleep_for(700ms);  // the pause is the fault
    host.run(fmt::format("ip link set {} up", TwoHosts::kCable));
  }
}

ON_PROVIDERS(Sessions, "tcp", "weft", "udp;ofi_rxd");

// Those of the calling actor.
void break_tcp_connections() {
  for (int fd = 0; fd < 256; ++fd) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    if (getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) == 0 && peer.ss_family == AF_INET)
      shutdown(fd, SHUT_RDWR);
  }
}

TEST(ClosedTcpPeer, WithDataLeftIsWaitedForHoweverLongItTakesToDial) {
  // More than the sockets hold.
  constexpr uint64_t kMessages = 400;
  const std::array<Mailbox, 2> boxes;
  const Cue stopped;
  const Process sender([&] {
    Node node({.provider = "tcp"});
    boxes[0].put(node.card());
    const fi_addr_t peer = node.meet(boxes[1].get());
    node.exchange(peer, kMessages);
    node.serve_until(stopped);
    for (uint64_t tag = 0; tag < kMessages; ++tag) node.send(peer, tag, 48 * kKiB);
    node.close_endpoint();
    std::raise(SIGSTOP);
  });
  const Process receiver([&] {
    set("FI_WEFT_CONNECT_GRACE", "10ms");
    set("FI_LOG_LEVEL", "info");
    Node node({.provider = "tcp"});
    boxes[1].put(node.card());
    const fi_addr_t peer = node.meet(boxes[0].get());
    node.exchange(peer, kMessages);
    std::raise(SIGSTOP);
    break_tcp_connections();
    for (uint64_t tag = 0; tag < kMessages; ++tag) node.complete(node.receive(peer, tag, 48 * kKiB));
  });
  receiver.await_stop_or_end();
  stopped.give();
  sender.await_stop_or_end();
  receiver.resume();
  await([&] { return receiver.log_lines_with(kBroke) != 0; });
  std::this_thread::sleep_for(200ms);  // the pause is the fault
  sender.resume();
}

TEST(ClosedTcpPeer, GivesItsAddressToASuccessorInItsProcess) {
  const Mailbox box;
  const Cue linked, stopped;
  Process receiver([&] {
    Node node({.provider = "tcp"});
    box.put(node.card());
    for (;;) node.progress(kPatience);
  });
  Process sender([&] {
    Node node({.provider = "tcp"});
    const Card card = node.card();
    const fi_addr_t peer = node.meet(box.get());
    node.complete(node.send(peer, 0, 8, FI_DELIVERY_COMPLETE));
    linked.give();
    node.serve_until(stopped);
    node.complete(node.send(peer, 1));
    node.close_endpoint();
    Node successor({.provider = "tcp", .same_address_as = &card});
    successor.exchange(successor.meet(card), 2);
    linked.give();
  });
  linked.await();
  receiver.stop();
  stopped.give();
  linked.await(2);
  receiver.kill();
}

// Neither has a connection when it closes, and neither accepts one afterwards.
TEST(ClosedTcpPeer, DoesNotWaitForAnotherThatHasClosed) {
  const std::array<Mailbox, 2> boxes;
  const Cue linked, closed;
  const auto play = [&](int side) {
    set("FI_WEFT_EXIT_LINGER", "20s");
    Node node({.provider = "tcp"});
    boxes[side].put(node.card());
    const fi_addr_t peer = node.meet(boxes[1 - side].get());
    node.exchange(peer, 1);
    linked.give();
    node.serve_until(linked, 2);
    std::raise(SIGSTOP);
    break_tcp_connections();
    node.send(peer, 2);
    node.close_endpoint();
    if (side == 0) std::raise(SIGSTOP);
    closed.give();
  };
  Process first([&] { play(0); });
  Process second([&] { play(1); });
  first.await_stop_or_end();
  second.await_stop_or_end();
  first.resume();
  first.await_stop_or_end();
  second.resume();
  closed.await();
  first.resume();
  for (Process* process : {&first, &second}) {
    await([&] { return process->ended(); });
    EXPECT_EQ(process->log_lines_with("exiting although"), 0);
  }
}

TEST(QuietTcpPeer, CostsAtMostEightKiBWhateverItSentBefore) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers have a heap of their own";
  constexpr size_t kPeers = 50;
  constexpr size_t kSize = 48 * kKiB;
  const Mailbox box;
  const Cue measured;
  const Process server([&] {
    Node node({.provider = "tcp"});
    node.exchange(node.meet(node.card()), 0, kSize);
    const size_t before = heap_bytes();
    box.put(node.card());
    for (size_t count = 0; count < kPeers; ++count) {
      const Op card = node.receive_bytes(FI_ADDR_UNSPEC, 1, sizeof(Card));
      node.complete(card);
      node.exchange(node.meet(*reinterpret_cast<const Card*>(card->buffer.get())), 2, kSize);
    }
    node.serve_until([&] { return heap_bytes() <= before + kPeers * 8 * kKiB; });
    measured.give();
  });
  const Process clients([&] {
    std::deque<Node> nodes;
    for (size_t count = 0; count < kPeers; ++count) {
      Node& node = nodes.emplace_back(Node::Options{.provider = "tcp"});
      const fi_addr_t peer = node.meet(box.get());
      const Card card = node.card();
      node.complete(node.send_bytes(peer, 1, {reinterpret_cast<const char*>(&card), sizeof card}));
      node.exchange(peer, 2, kSize);
    }
    await([&] {
      for (Node& node : nodes) node.progress();
      return measured.given();
    });
  });
}

}  // namespace
}  // namespace weft::faults
