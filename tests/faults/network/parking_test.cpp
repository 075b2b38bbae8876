// More peers than descriptors.
#include <gmock/gmock.h>
#include <unistd.h>

#include <deque>

#include "fixture/node.h"

namespace weft::faults {
namespace {

class Parking : public OnProvider {
 protected:
  static constexpr size_t kCrowd = kSanitized ? 24 : 100;

  void SetUp() override {
    if (kSanitized && !kThreadSanitizer) GTEST_SKIP() << "UBSan needs a pipe to check an object's type";
  }

  static void leave_descriptors(Node& node, size_t count) {
    node.sleep_for_the_first_time();
    std::vector<int> spare;
    while (spare.size() < count) spare.push_back(checked(dup(STDERR_FILENO)));
    set_limit(RLIMIT_NOFILE, spare.back() + 1);
    for (const int fd : spare) close(fd);
  }

  // One process with descriptors for half of a crowd exchanges two messages with each. All of them stay, and
  // all its receives are directed.
  static void serve_a_crowd(bool crowd_dials) {
    const Mailbox box;
    const std::array<Mailbox, kCrowd> boxes;
    const Cue over;
    const Process server([&] {
      Node node(provider());
      leave_descriptors(node, kCrowd / 2);
      box.put(node.card());
      std::vector<fi_addr_t> peers;
      for (const Mailbox& each : boxes) peers.push_back(node.meet(each.get()));
      for (uint64_t tag = 1; tag <= 2; ++tag) {
        std::vector<Op> receives;
        for (const fi_addr_t peer : peers) receives.push_back(node.receive(peer, tag));
        if (crowd_dials) node.complete(receives);
        for (const fi_addr_t peer : peers) node.inject(peer, tag, 4 * kKiB);
        node.complete(receives);
      }
      node.serve_until(over);
    });
    const Process crowd([&] {
      std::deque<Node> nodes;
      std::vector<fi_addr_t> peers;
      for (const Mailbox& each : boxes) {
        each.put(nodes.emplace_back(provider()).card());
        peers.push_back(nodes.back().meet(box.get()));
      }
      const auto complete_all = [&](const std::function<Op(Node&, fi_addr_t)>& post) {
        std::vector<Op> operations;
        for (size_t index = 0; index < kCrowd; ++index)
          operations.push_back(post(nodes[index], peers[index]));
        await([&] {
          for (Node& node : nodes) node.progress();
          return std::ranges::all_of(operations, &Operation::ended);
        });
        for (size_t index = 0; index < kCrowd; ++index) nodes[index].complete(operations[index]);
      };
      for (uint64_t tag = 1; tag <= 2; ++tag) {
        const auto send = [&](Node& node, fi_addr_t peer) {
          return node.send(peer, tag, 8, FI_DELIVERY_COMPLETE);
        };
        if (crowd_dials) complete_all(send);
        complete_all([&](Node& node, fi_addr_t peer) { return node.receive(peer, tag, 4 * kKiB); });
        if (!crowd_dials) complete_all(send);
      }
      over.give();
    });
    await([&] { return server.log_lines_with("wait for descriptors") != 0; });
  }
};

TEST_P(Parking, LetsAServerServeTwiceAsManyClientsAsItHasDescriptors) { serve_a_crowd(true); }
TEST_P(Parking, LetsAProcessDialTwiceAsManyPeersAsItHasDescriptors) { serve_a_crowd(false); }

// Each dials all the others at once, and has descriptors for fewer than half of them.
TEST_P(Parking, LetsEveryoneBeShortAtOnce) {
  constexpr int kRanks = 12;
  const std::array<Mailbox, kRanks> boxes;
  const Cue done;
  std::deque<Process> ranks;
  for (int rank = 0; rank < kRanks; ++rank) {
    ranks.emplace_back([&] {
      Node node(provider());
      leave_descriptors(node, 7);
      boxes[rank].put(node.card());
      std::vector<fi_addr_t> peers;
      for (int step = 1; step < kRanks; ++step)
        peers.push_back(node.meet(boxes[(rank + step) % kRanks].get()));
      std::vector<Op> operations;
      for (const fi_addr_t peer : peers) {
        operations.push_back(node.send(peer, 1, 48 * kKiB, FI_DELIVERY_COMPLETE));
        operations.push_back(node.receive(peer, 1, 48 * kKiB));
      }
      node.complete(operations);
      done.give();
      node.serve_until(done, kRanks);
    });
  }
}

// By then the server has dialed its peer, so only the receive gives either a reason to look after the other.
TEST_P(Parking, DoesNotHideADeathFromADirectedReceive) {
  const Mailbox box, victim_box;
  const Cue linked, parked, dialed_back, killed, noticed;
  Process victim([&] {
    set("FI_LOG_LEVEL", "info");
    Node node(provider());
    victim_box.put(node.card());
    node.complete(node.send(node.meet(box.get()), 1));
    for (;;) node.progress(kPatience);
  });
  const Process server([&] {
    Node node(provider());
    leave_descriptors(node, 5);
    box.put(node.card());
    const fi_addr_t peer = node.meet(victim_box.get());
    node.complete(node.receive(peer, 1));
    linked.give();
    node.serve_until(parked);
    node.complete(node.send(peer, 2, 8, FI_DELIVERY_COMPLETE));
    dialed_back.give();
    EXPECT_EQ(node.wait(node.receive(peer, 3)), FI_ECONNRESET);
    EXPECT_TRUE(killed.given());
    noticed.give();
    node.serve_until(noticed, 2);
  });
  const Process crowd([&] {
    linked.await();
    std::deque<Node> nodes;
    for (int count = 0; count < 8; ++count) nodes.emplace_back(provider());
    for (size_t turn = 0; !killed.given(); ++turn) {
      Node& node = nodes[turn % nodes.size()];
      node.complete(node.send(node.meet(box.get()), 0, 8, FI_DELIVERY_COMPLETE));
    }
    noticed.await();
    noticed.give();
  });
  await([&] { return victim.log_lines_with("parked") != 0; });
  parked.give();
  dialed_back.await();
  await([&] { return victim.log_lines_with("parked") > 1; });
  killed.give();
  victim.kill();
}

ON_PROVIDERS(Parking, "tcp", "udp;ofi_rxd");

}  // namespace
}  // namespace weft::faults
