// Messages that nobody has asked for yet.
#include "fixture/node.h"

namespace weft::faults {
namespace {

constexpr size_t kOverhead = 200;
// What a session keeps of frames that its peer has not acknowledged.
constexpr size_t kKeptForReplay = 8 * kMiB;
// The buffers of one busy link.
constexpr size_t kLinkBuffers = 640 * kKiB;
constexpr uint64_t kLast = uint64_t{1} << 40;

class Flood : public OnProvider {
 protected:
  // Sends `count` messages and then one more, which the receiver waits for before it asks for the others.
  // Returns the memory that the others cost it meanwhile.
  static size_t cost_of_unexpected(size_t count, size_t size, const char* budget = "") {
    const Mailbox box;
    const Cue measuring;
    const Shared<size_t> cost;
    Process receiver([&] {
      set("FI_WEFT_UNEXPECTED_BUDGET", budget);
      Node node(provider());
      box.put(node.card());
      node.complete(node.receive(FI_ADDR_UNSPEC, kLast));
      const Op last = node.receive(FI_ADDR_UNSPEC, kLast);
      const size_t before = heap_bytes();
      measuring.give();
      node.complete(last);
      *cost = std::max(heap_bytes(), before) - before;
      for (size_t first = 0, window = 2 * kLargest / std::max(size, 32 * kKiB); first < count;
           first += window) {
        std::vector<Op> messages(std::min(window, count - first));
        for (Op& message : messages) message = node.receive(FI_ADDR_UNSPEC, Node::kAnyTag, size);
        node.complete(messages);
        for (size_t i = 0; i < messages.size(); ++i) ASSERT_EQ(messages[i]->tag, first + i);
      }
    });
    const Process sender([&] {
      Node node({.provider = provider(), .transmit_depth = count + 1});
      const fi_addr_t peer = node.meet(box.get());
      node.complete(node.send(peer, kLast));
      node.serve_until(measuring);
      std::vector<Op> sends;
      for (size_t tag = 0; tag < count; ++tag) sends.push_back(node.send(peer, tag, size));
      sends.push_back(node.send(peer, kLast));
      node.complete(sends);
    });
    receiver.join();
    return *cost;
  }
};

TEST_P(Flood, AnExpectedMessageGetsPastAHundredThousandOthersThatCostLittle) {
  constexpr size_t kCount = 100'000;
  const size_t cost = cost_of_unexpected(kCount, 8);
  EXPECT_GE(cost, kCount * 8);
  EXPECT_LE(cost, kCount * (8 + kOverhead));
}

TEST_P(Flood, ASmallMessageCostsItsSizeAndAConstant) {
  if (kThreadSanitizer) GTEST_SKIP() << "ThreadSanitizer's allocator rounds such a message up by a quarter";
  constexpr size_t kCount = 20'000;
  EXPECT_LE(cost_of_unexpected(kCount, 1000), kCount * (1000 + kOverhead) + kLinkBuffers);
}

TEST_P(Flood, ALargeMessageCostsAHeader) {
  EXPECT_LE(cost_of_unexpected(4, kLargest), 4 * kKiB + kLinkBuffers);
  // Many of the shortest that no transport sends unsolicited without an invitation, so that the link's
  // buffers cannot hide a part of each.
  EXPECT_LE(cost_of_unexpected(400, 257 * kKiB), 400 * kKiB + kLinkBuffers);
}

// 64 MiB against a budget of 1. The receiver waits for the last message, so it must keep every RTS.
TEST_P(Flood, PastTheBudgetSendersKeepTheirData) {
  for (const size_t size : {8 * kKiB, 64 * kKiB}) {
    EXPECT_LE(cost_of_unexpected(64 * kMiB / size, size, "1MiB"), 7 * kMiB) << "with messages of " << size;
  }
}

TEST_P(Flood, ManySendersStayWithinAQuarterAboveTheBudgetAndTheirFirstCredit) {
  constexpr size_t kSenders = 6;
  constexpr size_t kCount = 1500;
  constexpr size_t kSize = 2 * kKiB;
  constexpr size_t kBudget = kMiB;
  constexpr size_t kFirstCredit = 260 * kKiB;
  const Mailbox box;
  const Cue measuring, posted, received;
  Process receiver([&] {
    set("FI_WEFT_UNEXPECTED_BUDGET", "1MiB");
    Node node(provider());
    box.put(node.card());
    for (size_t i = 0; i < kSenders; ++i) node.complete(node.receive(FI_ADDR_UNSPEC, kLast));
    const size_t before = heap_bytes();
    measuring.give();
    node.serve_until(posted);
    node.serve_until([&] { return heap_bytes() > before + kBudget / 2; });
    for (int i = 0; i < 100; ++i) node.progress(1ms);
    EXPECT_LE(heap_bytes(), before + kBudget * 5 / 4 + kSenders * kFirstCredit + kLinkBuffers);

    // Peeks, and then receives, find what the senders have kept.
    node.serve_until([&] { return node.has_message(kCount / 2); });
    for (size_t i = 0; i < kSenders; ++i) node.complete(node.receive(FI_ADDR_UNSPEC, kCount - 1, kSize));
    std::vector<Op> messages(kCount - 1);
    for (size_t i = 0; i < kSenders; ++i) {
      for (Op& message : messages) message = node.receive(FI_ADDR_UNSPEC, Node::kAnyTag, kSize);
      node.complete(messages);
    }
    received.give();
  });
  const Process senders([&] {
    std::deque<Node> nodes;
    std::vector<fi_addr_t> peers;
    for (size_t i = 0; i < kSenders; ++i) {
      Node& node = nodes.emplace_back(provider());
      peers.push_back(node.meet(box.get()));
      node.complete(node.send(peers[i], kLast, 8, FI_DELIVERY_COMPLETE));
    }
    measuring.await();
    for (size_t i = 0; i < kSenders; ++i) {
      for (size_t tag = 0; tag < kCount; ++tag) nodes[i].inject(peers[i], tag, kSize);
    }
    posted.give();
    repeat_until([&] {
      for (Node& node : nodes) node.progress();
      return received.given();
    });
  });
  receiver.join();
}

TEST_P(Flood, ASenderIsRefusedOnceItsQueueIsFullAndLosesNothing) {
  constexpr size_t kDepth = 64;
  constexpr size_t kSize = 4 * kKiB;
  const Mailbox box;
  const Cue linked, stopped, refused;
  const Shared<size_t> accepted;
  const Process receiver([&] {
    Node node(provider());
    box.put(node.card());
    node.serve_until(refused);
    for (size_t tag = 0; tag < *accepted; ++tag) node.complete(node.receive(FI_ADDR_UNSPEC, tag, kSize));
    node.complete(node.receive(FI_ADDR_UNSPEC, kLast, kSize));
  });
  const Process sender([&] {
    Node node({.provider = provider(), .transmit_depth = kDepth});
    const fi_addr_t peer = node.meet(box.get());
    node.complete(node.send(peer, kLast + 1, 8, FI_DELIVERY_COMPLETE));
    linked.give();
    stopped.await();
    const size_t before = heap_bytes();
    for (int refusals = 0; refusals < 20; node.progress(1ms), ++refusals) {
      ssize_t result = 0;
      while ((result = node.try_inject(peer, *accepted, kSize)) == 0)
        ASSERT_LT(++*accepted * kSize, 64 * kMiB);
      ASSERT_EQ(result, -FI_EAGAIN);
    }
    EXPECT_LE(heap_bytes(), before + kDepth * (kSize + kKiB) + kLinkBuffers +
                                (provider() == "shm" || provider() == "weft" ? 0 : kKeptForReplay));
    refused.give();
    node.inject(peer, kLast, kSize);
  });
  linked.await();
  receiver.stop();
  stopped.give();
  refused.await();
  receiver.resume();
}

ON_EVERY_TRANSPORT(Flood);

}  // namespace
}  // namespace weft::faults
