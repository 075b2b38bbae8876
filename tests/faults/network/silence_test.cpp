// Peers that say nothing: because they are stopped, which is harmless, or because they are cut off.
#include <gmock/gmock.h>

#include <csignal>
#include <deque>
#include <thread>

#include "fixture/hosts.h"
#include "fixture/injection.h"
#include "fixture/node.h"

namespace weft::faults {
namespace {

constexpr auto kSilenceLimit = 2s;

void shorten_every_limit(bool silence_too) {
  set("FI_WEFT_CONNECT_GRACE", "20ms");
  set("FI_WEFT_GREETING_LIMIT", "200ms");
  if (silence_too) set("FI_WEFT_SILENCE_LIMIT", "2s");
}

// More than any link holds, so that the sender is left with a closed window.
std::vector<Op> flood(Node& node, fi_addr_t peer, Op (*post)(Node&, fi_addr_t, uint64_t, size_t)) {
  std::vector<Op> operations;
  for (uint64_t tag = 100; tag < 400; ++tag) operations.push_back(post(node, peer, tag, 48 * kKiB));
  operations.push_back(post(node, peer, 400, kLargest));
  return operations;
}
Op sending(Node& node, fi_addr_t peer, uint64_t tag, size_t size) {
  return node.send(peer, tag, size, FI_DELIVERY_COMPLETE);
}
Op receiving(Node& node, fi_addr_t peer, uint64_t tag, size_t size) { return node.receive(peer, tag, size); }

class Stopped : public OnProvider {
 protected:
  // Over udp, and over verbs until it is connected, a stopped process looks like a silent host.
  static bool tells_stopped_from_silent() { return !over_udp() && rdma_address() == nullptr; }
};

// The sleepers stop at different points of their lives, and all sit out one long pause.
TEST_P(Stopped, ForLongerThanEveryLimitLosesNothing) {
  enum Point { kBeforeFirstContact, kJustAfterDialing, kWhileIdle, kWhileSending, kPoints };
  const Mailbox box;
  const std::array<Mailbox, kPoints> boxes;
  const Cue stopping, stopped, posted;
  const auto sleep_at = [&](Point point) {
    shorten_every_limit(tells_stopped_from_silent());
    Node node(provider());
    const auto stop_if = [&](Point here) {
      if (here != point) return;
      stopping.give();
      std::raise(SIGSTOP);
    };
    boxes[point].put(node.card());
    const fi_addr_t peer = node.meet(box.get());
    stop_if(kBeforeFirstContact);
    const Op greeting = node.send(peer, 1);
    stop_if(kJustAfterDialing);
    node.complete({greeting, node.receive(peer, 1)});
    stop_if(kWhileIdle);
    const std::vector<Op> sends = flood(node, peer, sending);
    stop_if(kWhileSending);
    node.complete(flood(node, peer, receiving));
    node.complete(sends);
  };
  const std::array sleepers{
      Process([&] { sleep_at(kBeforeFirstContact); }), Process([&] { sleep_at(kJustAfterDialing); }),
      Process([&] { sleep_at(kWhileIdle); }), Process([&] { sleep_at(kWhileSending); })};
  const Process waker([&] {
    shorten_every_limit(tells_stopped_from_silent());
    Node node(provider());
    box.put(node.card());
    std::array<fi_addr_t, kPoints> peers{};
    for (int point = 0; point < kPoints; ++point) peers[point] = node.meet(boxes[point].get());
    std::vector<Op> operations{node.send(peers[kWhileIdle], 1), node.send(peers[kWhileSending], 1)};
    node.serve_until(stopped);
    for (const Point point : {kBeforeFirstContact, kJustAfterDialing})
      operations.push_back(node.send(peers[point], 1));
    for (const fi_addr_t peer : peers) {
      operations.push_back(node.receive(peer, 1));
      for (const auto post : {sending, receiving}) {
        for (const Op& operation : flood(node, peer, post)) operations.push_back(operation);
      }
    }
    posted.give();
    node.complete(operations);
  });
  stopping.await(kPoints);
  for (const Process& sleeper : sleepers) sleeper.stop();
  stopped.give();
  posted.await();
  std::this_thread::sleep_for(kSilenceLimit * 3 / 2);  // the pause is the fault
  for (const Process& sleeper : sleepers) sleeper.resume();
}

// Each dialer stops before another of the system calls of its first send.
TEST_P(Stopped, AnywhereInFirstContactLosesNothing) {
  constexpr int kDialers = 32;
  for (const std::string key : {"", "a secret"}) {
    const Mailbox box;
    const Process acceptor([&] {
      shorten_every_limit(false);
      Node node({.provider = provider(), .auth_key = key});
      box.put(node.card());
      for (int tag = 0; tag < kDialers; ++tag) node.complete(node.receive(FI_ADDR_UNSPEC, tag));
    });
    std::deque<Process> dialers;
    for (int tag = 0; tag < kDialers; ++tag) {
      const auto dial = [&] {
        Node node({.provider = provider(), .auth_key = key});
        const fi_addr_t peer = node.meet(box.get());
        inject_fault(Fault::kStop, tag);
        node.complete(node.send(peer, tag));
        lift_fault();
      };
      dialers.emplace_back(dial).await_stop_or_end();
    }
    std::this_thread::sleep_for(600ms);  // the pause is the fault
    for (const Process& dialer : dialers) dialer.resume();
  }
}

TEST_P(Stopped, ListenerWithAFullBacklogLosesNothing) {
  if (!can_make_namespaces() || rdma_address() != nullptr)
    GTEST_SKIP() << "this needs a namespace of its own";
  constexpr int kDialers = 4;
  const Host host;
  host.run("echo 1 >/proc/sys/net/core/somaxconn");
  const Mailbox box;
  const Cue posted;
  const Process acceptor([&] {
    host.enter();
    Node node(provider());
    box.put(node.card());
    std::raise(SIGSTOP);
    for (int tag = 0; tag < kDialers; ++tag) node.complete(node.receive(FI_ADDR_UNSPEC, tag));
  });
  acceptor.await_stop_or_end();
  std::deque<Process> dialers;
  for (int tag = 0; tag < kDialers; ++tag) {
    dialers.emplace_back([&] {
      host.enter();
      set("FI_WEFT_CONNECT_GRACE", "20ms");
      Node node(provider());
      const Op send = node.send(node.meet(box.get()), tag, 8, FI_DELIVERY_COMPLETE);
      posted.give();
      node.complete(send);
    });
  }
  posted.await(kDialers);
  std::this_thread::sleep_for(200ms);  // the pause is the fault
  acceptor.resume();
}

TEST_P(Stopped, BeforeFirstContactGetsWhatASenderLeftBehind) {
  if (over_udp() || rdma_address() != nullptr) GTEST_SKIP() << "no kernel takes data for this transport";
  const Mailbox box;
  const Process receiver([&] {
    Node node(provider());
    box.put(node.card());
    std::raise(SIGSTOP);
    node.complete(node.receive(FI_ADDR_UNSPEC, 1));
  });
  receiver.await_stop_or_end();
  Process([&] {
    Node node(provider());
    node.complete(node.send(node.meet(box.get()), 1));
  }).join();
  receiver.resume();
}

TEST_P(Stopped, PeerDelaysAnExitOnlyByTheLinger) {
  const Mailbox box;
  const Cue stopped;
  Process receiver([&] {
    Node node(provider());
    box.put(node.card());
    linger();
  });
  Process sender([&] {
    set("FI_WEFT_EXIT_LINGER", "100ms");
    Node node(provider());
    const fi_addr_t peer = node.meet(box.get());
    stopped.await();
    flood(node, peer, sending);
  });
  std::ignore = box.get();
  receiver.stop();
  stopped.give();
  await([&] { return sender.ended(); });
  EXPECT_EQ(sender.log_lines_with("exiting although 1 peers have not taken all their data"), 1)
      << sender.log();
  receiver.kill();
}

ON_EVERY_TRANSPORT(Stopped);

class Partition : public OnProvider {
 protected:
  void SetUp() override {
    if (!can_make_namespaces()) GTEST_SKIP() << "this needs root or unprivileged user namespaces";
  }
};

// An exchange after which no send is in doubt.
void greet(Node& node, fi_addr_t peer) { node.complete({sending(node, peer, 1, 8), node.receive(peer, 1)}); }

// The near side has one link in each state in which a partition can find it.
TEST_P(Partition, IsFoundWithinTheSilenceLimitAndHeals) {
  enum State { kIdle, kSmallMessageInFlight, kFlooded, kNotYetDialed, kStates };
  const TwoHosts hosts;
  const std::array<Mailbox, kStates> boxes;
  const Mailbox near_box;
  const Cue linked, cut, found, healed;
  const auto far_side = [&](State state) {
    hosts.west.enter();
    shorten_every_limit(true);
    Node node({.provider = provider(), .host = nullptr});
    boxes[state].put(node.card());
    const fi_addr_t peer = node.meet(near_box.get());
    if (state != kNotYetDialed) {
      greet(node, peer);
      linked.give();
      EXPECT_EQ(node.wait(node.receive(peer, 0)), FI_ETIMEDOUT);
    }
    found.give();
    node.complete(node.receive(FI_ADDR_UNSPEC, 2, kMiB));
  };
  const std::array far{Process([&] { far_side(kIdle); }), Process([&] { far_side(kSmallMessageInFlight); }),
                       Process([&] { far_side(kFlooded); }), Process([&] { far_side(kNotYetDialed); })};
  const Process near([&] {
    hosts.east.enter();
    shorten_every_limit(true);
    Node node({.provider = provider(), .host = nullptr});
    near_box.put(node.card());
    std::array<fi_addr_t, kStates> peers{};
    for (int state = 0; state < kStates; ++state) peers[state] = node.meet(boxes[state].get());
    for (const State state : {kIdle, kSmallMessageInFlight, kFlooded}) greet(node, peers[state]);
    linked.give();
    node.serve_until(cut);

    const auto start = Clock::now();
    std::vector<Op> doomed = flood(node, peers[kFlooded], sending);
    doomed.push_back(node.receive(peers[kIdle], 0));
    doomed.push_back(sending(node, peers[kSmallMessageInFlight], 3, 8));
    doomed.push_back(sending(node, peers[kNotYetDialed], 3, 8));
    for (const Op& operation : doomed) {
      ASSERT_EQ(node.wait(operation), FI_ETIMEDOUT) << operation->cause;
      ASSERT_THAT(operation->cause, testing::HasSubstr("2000 ms"));
    }
    // The rest is for a busy machine; the default limit is far longer.
    EXPECT_LT(Clock::now() - start, kSilenceLimit + 1s);
    found.give();
    node.serve_until(healed);
    for (const fi_addr_t peer : peers) node.complete(sending(node, peer, 2, kMiB));
  });
  linked.await(kStates);
  hosts.partition();
  cut.give();
  found.await(kStates + 1);
  hosts.heal();
  healed.give();
}

TEST_P(Partition, ShorterThanTheLimitLosesNothing) {
  const TwoHosts hosts;
  const std::array<Mailbox, 2> boxes;
  const Cue linked, cut, posted;
  const auto play = [&](const Host& host, int side) {
    host.enter();
    Node node({.provider = provider(), .host = nullptr});
    boxes[side].put(node.card());
    const fi_addr_t peer = node.meet(boxes[1 - side].get());
    node.exchange(peer, 1);
    linked.give();
    node.serve_until(cut);
    const std::vector<Op> sends = flood(node, peer, sending);
    posted.give();
    node.complete(flood(node, peer, receiving));
    node.complete(sends);
  };
  const Process east([&] { play(hosts.east, 0); });
  const Process west([&] { play(hosts.west, 1); });
  linked.await(2);
  hosts.partition();
  cut.give();
  posted.await(2);
  hosts.heal();
}

ON_PROVIDERS(Partition, "tcp", "weft", "udp;ofi_rxd");

}  // namespace
}  // namespace weft::faults
