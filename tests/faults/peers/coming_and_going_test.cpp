// First contact, and leaving.
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <cstring>

#include "fixture/node.h"

namespace weft::faults {
namespace {

// In the emulated guest, an RDMA connection takes a hundred times as long to open as a socket here.
const int kTimes = rdma_address() != nullptr ? 200 : kSanitized ? 1000 : 10'000;

class ComingAndGoing : public OnProvider {
 protected:
  // `leave` ends a sender that has just posted its messages. The receiver either is at work by then, or
  // does not call until the sender has begun to leave.
  static void expect_last_words(const std::function<void(Node&)>& leave) {
    for (const bool receiver_is_away : {false, true}) {
      for (const int count : {1, 600}) expect_last_words(leave, receiver_is_away, count);
    }
  }

  static void expect_last_words(const std::function<void(Node&)>& leave, bool receiver_is_away, int count) {
    SCOPED_TRACE(fmt::format("{} messages, receiver {}", count, receiver_is_away ? "away" : "at work"));
    const auto size_of = [](int tag) { return tag % 3 == 0 ? 8 : 4 * kKiB; };
    const Mailbox box;
    const Cue leaving;
    const Process receiver([&] {
      Node node(provider());
      box.put(node.card());
      if (receiver_is_away) leaving.await();
      for (int tag = 0; tag < count; ++tag) {
        const Op message = node.receive(FI_ADDR_UNSPEC, Node::kAnyTag, size_of(tag));
        node.complete(message);
        ASSERT_EQ(message->tag, tag);
      }
    });
    const Process sender([&] {
      Node node(provider());
      const fi_addr_t peer = node.meet(box.get());
      for (int tag = 0; tag < count; ++tag) node.inject(peer, tag, size_of(tag));
      leaving.give();
      leave(node);
    });
  }
};

TEST_P(ComingAndGoing, SendAndCloseAtOnce) {
  expect_last_words([](Node& node) { node.close_endpoint(); });
}

TEST_P(ComingAndGoing, SendAndExitWithoutClosing) {
  expect_last_words([](Node&) { std::exit(EXIT_SUCCESS); });
}

TEST_P(ComingAndGoing, SendMoreThanTheFirstCreditAndExitWhileTheReceiverComputes) {
  constexpr size_t kSize = 200 * kKiB;
  const Mailbox box;
  const Cue computing, exited;
  const Process receiver([&] {
    Node node(provider());
    box.put(node.card());
    node.complete(node.receive(FI_ADDR_UNSPEC, 0));
    computing.give();
    exited.await();
    for (const int tag : {1, 2}) node.complete(node.receive(FI_ADDR_UNSPEC, tag, kSize));
  });
  Process sender([&] {
    Node node(provider());
    const fi_addr_t peer = node.meet(box.get());
    node.complete(node.send(peer, 0));
    node.serve_until(computing);
    for (const int tag : {1, 2}) node.send(peer, tag, kSize);
    node.close_endpoint();
    std::exit(EXIT_SUCCESS);
  });
  sender.join();
  exited.give();
}

TEST_P(ComingAndGoing, SendAndNeverCallAgain) {
  constexpr int kCount = 600;
  const Mailbox box;
  const Cue received;
  const Process receiver([&] {
    Node node(provider());
    box.put(node.card());
    for (int tag = 0; tag < kCount; ++tag) node.complete(node.receive(FI_ADDR_UNSPEC, tag, 4 * kKiB));
    received.give();
  });
  const Process sender([&] {
    Node node(provider());
    const fi_addr_t peer = node.meet(box.get());
    for (int tag = 0; tag < kCount; ++tag) node.inject(peer, tag, 4 * kKiB);
    received.await();
  });
}

TEST_P(ComingAndGoing, CloseWhileTheSenderIsMidMessage) {
  constexpr int kRounds = 12;
  const Mailbox box;
  const Process receiver([&] {
    Node node(provider());
    for (int round = 0; round < kRounds; ++round, node.reopen()) {
      box.put(node.card());
      node.serve_until([&] { return node.has_message(1); });
      node.receive(FI_ADDR_UNSPEC, 1, kLargest);
      for (int read = 0; read < round; ++read) node.progress(1ms);
    }
  });
  const Process sender([&] {
    Node node(provider());
    for (int round = 1; round <= kRounds; ++round) {
      const Op send = node.send(node.meet(box.get(round)), 1, kLargest, FI_DELIVERY_COMPLETE);
      EXPECT_TRUE(node.wait(send) == 0 || send->error == FI_ESHUTDOWN) << send->cause;
    }
  });
}

TEST_P(ComingAndGoing, BothSidesSendFirstAtTheSameInstant) {
  constexpr int kMessages = 3;
  // A side can be one round ahead, so each has two boxes.
  const std::array<std::array<Shared<Card>, 2>, 2> cards;
  const Cue ready;
  const auto play = [&](int side) {
    Node node(provider());
    for (int round = 0; round < kTimes; ++round, node.reopen()) {
      *cards[side][round % 2] = node.card();
      ready.give();
      // Sleeping here would let one side be first by far.
      for (const auto limit = Clock::now() + 100us; !ready.given(2 * round + 2) && Clock::now() < limit;) {
        sched_yield();
      }
      ready.await(2 * round + 2);
      const fi_addr_t peer = node.meet(*cards[1 - side][round % 2]);
      std::vector<Op> sends;
      for (int tag = 0; tag < kMessages; ++tag) sends.push_back(node.send(peer, tag));
      for (int tag = 0; tag < kMessages; ++tag) {
        const Op message = node.receive(peer, Node::kAnyTag);
        node.complete(message);
        ASSERT_EQ(message->tag, tag) << "in round " << round;
      }
      node.complete(sends);
      node.forget(peer);
    }
  };
  const Process left([&] { play(0); });
  const Process right([&] { play(1); });
}

// Each client process is many clients, of which the last dies without a goodbye.
// Each has a message that must precede a fence, and that the other will never ask for.
TEST_P(ComingAndGoing, TwoThatCloseAtOnceDoNotWaitForEachOther) {
  const Process both([&] {
    Node near(provider());
    Node far(provider());
    const std::array peers{near.meet(far.card()), far.meet(near.card())};
    const Op greeting = far.receive(peers[1], 0);
    near.send(peers[0], 0);
    repeat_until([&] { return near.progress(), far.progress(1ms), greeting->ended; });
    const size_t heap = heap_bytes();
    for (const size_t size : {kLargest, size_t{8}}) {
      near.send(peers[0], 1, size, size == 8 ? FI_FENCE : 0);
      far.send(peers[1], 1, size, size == 8 ? FI_FENCE : 0);
    }
    near.close_endpoint();
    far.close_endpoint();
    await([&] { return heap_bytes() < heap + kLargest / 2; });
  });
}

TEST_P(ComingAndGoing, ClientsLeaveNothingInTheServer) {
  constexpr int kClientsPerProcess = 100;
  constexpr int kWarmUp = 2 * kClientsPerProcess;
  // Receives that were posted to an RDMA device stay there. So the warm-up begins with more clients at once
  // than will overlap later.
  constexpr int kCrowd = 8;
  constexpr size_t kSlack = 32 * kKiB;
  const auto meet_client = [](Node& node) {
    const Op request = node.receive_bytes(FI_ADDR_UNSPEC, 1, sizeof(Card));
    node.complete(request);
    Card card{};
    std::memcpy(&card, request->buffer.get(), sizeof card);
    return node.meet(card);
  };
  const auto dismiss_client = [](Node& node, fi_addr_t peer) {
    node.complete(node.send(peer, 2));
    node.forget(peer);
  };
  const auto call_server = [](Node& node, fi_addr_t peer) {
    const Card card = node.card();
    Op reply = node.receive(peer, 2);
    node.complete(node.send_bytes(peer, 1, {reinterpret_cast<const char*>(&card), sizeof card}));
    return reply;
  };
  const Mailbox box;
  const Process server([&] {
    Node node(provider());
    node.sleep_for_the_first_time();
    // The first link brings descriptors that stay.
    node.exchange(node.meet(node.card()), 0);
    const size_t descriptors = open_descriptors();
    const size_t mappings = shared_mappings();
    box.put(node.card());
    std::array<fi_addr_t, kCrowd> crowd{};
    for (fi_addr_t& peer : crowd) peer = meet_client(node);
    for (const fi_addr_t peer : crowd) dismiss_client(node, peer);
    size_t heap = 0;
    for (int client = 0; client < kWarmUp + kTimes; ++client) {
      if (client == kWarmUp) heap = heap_bytes();
      dismiss_client(node, meet_client(node));
    }
    node.serve_until([&] { return open_descriptors() <= descriptors && shared_mappings() <= mappings; });
    node.serve_until([&] { return heap_bytes() < heap + kSlack; });
  });
  Process([&] {
    std::array<std::optional<Node>, kCrowd> crowd;
    std::array<Op, kCrowd> replies;
    for (int i = 0; i < kCrowd; ++i) {
      Node& node = crowd[i].emplace(provider());
      replies[i] = call_server(node, node.meet(box.get()));
    }
    for (int i = 0; i < kCrowd; ++i) crowd[i]->complete(replies[i]);
  }).join();
  for (int started = 0; started < kWarmUp + kTimes; started += kClientsPerProcess) {
    const Process clients([&] {
      Node node(provider());
      const fi_addr_t peer = node.meet(box.get());
      for (int client = 0; client < kClientsPerProcess; ++client) {
        node.reopen();
        node.complete(call_server(node, peer));
      }
      _exit(EXIT_SUCCESS);
    });
  }
}

ON_EVERY_TRANSPORT(ComingAndGoing);

}  // namespace
}  // namespace weft::faults
