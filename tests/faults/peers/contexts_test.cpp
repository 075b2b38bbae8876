// The contexts of a scalable endpoint: one closes in mid-transfer, one does not exist, or their peer dies.
#include <csignal>
#include <cstring>

#include "fixture/node.h"

namespace weft::faults {
namespace {

// More than a link holds.
constexpr size_t kHuge = 8 * kMiB;
constexpr size_t kMedium = 48 * kKiB;
constexpr char kScribble = 'x';

// Also the device memory that was posted in the buffer's place, until the operation's end has been read.
void scribble(const Op& operation, size_t size) {
  std::memset(operation->buffer.get(), kScribble, size);
  if (operation->on_device) stand_in::copy(operation->on_device->get(), operation->buffer.get(), size);
}

bool is_scribbled(const Op& operation, size_t size) {
  if (operation->on_device) stand_in::copy(operation->buffer.get(), operation->on_device->get(), size);
  return std::string_view(operation->buffer.get(), size) == std::string(size, kScribble);
}

class ClosingAContext : public OnProvider {
 protected:
  // Memory of the program's that it overwrites once the context has closed.
  std::span<const char> lent(uint64_t tag, size_t size) {
    const std::span<const char> bytes = pattern(tag, size);
    return loans_.emplace_back(bytes.begin(), bytes.end());
  }

  // `post` uses the doomed context while the peer is stopped, and `collect` is the peer's part afterwards.
  void close_transmitter_after(const std::function<void(Node&, fi_addr_t, const Card&)>& post,
                               const std::function<void(Node&, fi_addr_t)>& collect) {
    const Cue linked, stopped, closed, over;
    const Process other([&] {
      Node node({.provider = provider(), .region_size = kHuge});
      other_box.put(node.card());
      const fi_addr_t peer = node.meet(scalable_box.get());
      node.exchange(peer, 1);
      node.serve_until(closed);
      collect(node, peer);
      node.exchange(peer, 2, kMiB);
      node.serve_until(over);
    });
    const Process scalable([&] {
      Node node({.provider = provider(), .scalable = true});
      scalable_box.put(node.card());
      const Card card = other_box.get();
      const fi_addr_t peer = node.meet(card);
      node.exchange(peer, 1);
      linked.give();
      node.serve_until(stopped);
      const Op dropped_read = node.read(peer, card, 8);
      post(node, peer, card);
      node.switch_context();
      // The read also shows that nothing overwritten was written to the peer.
      const std::vector<Op> siblings{node.receive(peer, 2, kMiB), node.send(peer, 2, kMiB),
                                     node.read(peer, card, kHuge)};
      node.switch_context();
      node.reopen_transmit_context();
      for (std::string& loan : loans_) std::memset(loan.data(), kScribble, loan.size());
      scribble(dropped_read, 8);
      closed.give();
      node.complete(siblings);
      node.complete(node.fetch_add(peer, card));
      EXPECT_FALSE(dropped_read->ended);
      EXPECT_TRUE(is_scribbled(dropped_read, 8));
      over.give();
    });
    linked.await();
    other.stop();
    stopped.give();
    closed.await();
    other.resume();
  }

  Mailbox scalable_box;
  Mailbox other_box;

 private:
  std::deque<std::string> loans_;
};

TEST_P(ClosingAContext, SendsWhatClosingAnEndpointWouldAndWithdrawsTheRest) {
  constexpr uint64_t kAwaitingCts = 10;
  constexpr uint64_t kWithoutRts = 11;
  constexpr uint64_t kFirst = 100;
  constexpr uint64_t kEnd = 200;
  close_transmitter_after(
      [&](Node& node, fi_addr_t peer, const Card& card) {
        node.send_bytes(peer, kAwaitingCts, lent(kAwaitingCts, kMiB));
        node.read(peer, card, kHuge);
        node.write_bytes(peer, card, lent(0, kHuge));
        for (uint64_t tag = kFirst; tag < kEnd; ++tag) node.send_bytes(peer, tag, lent(tag, kMedium));
        node.send_bytes(peer, kWithoutRts, lent(kWithoutRts, kMiB));
      },
      [&](Node& node, fi_addr_t peer) {
        for (uint64_t tag = kFirst; tag < kEnd; ++tag) node.complete(node.receive(peer, tag, kMedium));
        EXPECT_EQ(node.wait(node.receive(peer, kAwaitingCts, kMiB)), FI_ESHUTDOWN);
        node.serve_until([&] { return node.has_message(2); });
        EXPECT_FALSE(node.has_message(kWithoutRts));
      });
}

TEST_P(ClosingAContext, StopsALongWriteHalfWay) {
  close_transmitter_after(
      [&](Node& node, fi_addr_t peer, const Card& card) { node.write_bytes(peer, card, lent(0, kHuge)); },
      [](Node&, fi_addr_t) {});
}

// Each round closes later in the message.
TEST_P(ClosingAContext, DiscardsTheMessageThatItWasReceiving) {
  constexpr int kRounds = 5;
  const Process other([&] {
    Node node(provider());
    other_box.put(node.card());
    const fi_addr_t peer = node.meet(scalable_box.get());
    for (int round = 0; round < kRounds; ++round) {
      const Op send = node.send(peer, 1, kHuge, FI_DELIVERY_COMPLETE);
      EXPECT_TRUE(node.wait(send) == FI_EINVAL || (send->error == 0 && round != 0)) << send->cause;
      node.complete(node.receive(peer, 2, kMiB));
    }
  });
  const Process scalable([&] {
    Node node({.provider = provider(), .scalable = true});
    scalable_box.put(node.card());
    const fi_addr_t peer = node.meet(other_box.get());
    for (int round = 0; round < kRounds; ++round) {
      node.serve_until([&] { return node.has_message(1); });
      const Op sibling = node.send(peer, 2, kMiB, FI_DELIVERY_COMPLETE);
      if (round == 0) checked(kill(other.id(), SIGSTOP));
      const Op dropped = node.receive_bytes(peer, 1, kHuge);
      for (int read = 0; read < round; ++read) node.progress(1ms);
      node.reopen_receive_context();
      scribble(dropped, kHuge);
      checked(kill(other.id(), SIGCONT));
      node.complete(sibling);
      EXPECT_TRUE(is_scribbled(dropped, kHuge));
    }
  });
}

ON_EVERY_TRANSPORT(ClosingAContext);

class Contexts : public OnProvider {
 protected:
  Mailbox scalable_box;
  Mailbox other_box;
};

TEST_P(Contexts, AllHearOfADeathThoughOnlyOneWasInContact) {
  const Cue posted;
  Process victim([&] {
    Node node(provider());
    other_box.put(node.card());
    node.exchange(node.meet(scalable_box.get()), 1);
    linger();
  });
  const Process survivor([&] {
    set("FI_WEFT_CONNECT_GRACE", "0");
    Node node({.provider = provider(), .scalable = true, .receive_contexts = 3});
    scalable_box.put(node.card());
    const fi_addr_t peer = node.meet(other_box.get());
    node.receive_on(1);
    const Op before_contact = node.receive(peer, 2);
    node.receive_on(0);
    node.complete({node.receive(peer, 1), node.send(peer, 1, 8, FI_DELIVERY_COMPLETE)});
    node.receive_on(2);
    const Op after_contact = node.receive(peer, 2);
    const Op from_anyone = node.receive(FI_ADDR_UNSPEC, 3);
    posted.give();
    EXPECT_EQ(node.wait(before_contact), FI_ECONNRESET);
    EXPECT_EQ(node.wait(after_contact), FI_ECONNRESET);
    EXPECT_EQ(node.wait(node.receive(peer, 2)), FI_ECONNRESET) << "posted after the death";
    EXPECT_FALSE(from_anyone->ended);
  });
  posted.await();
  victim.kill();
}

TEST_P(Contexts, AMessageForOneThatDoesNotExistIsLogged) {
  constexpr int kBits = 2;
  const Cue refused;
  Process receiver([&] {
    Node node({.provider = provider(), .scalable = true, .receive_contexts = 2});
    scalable_box.put(node.card());
    node.serve_until(refused);
    EXPECT_FALSE(node.has_message(1));
  });
  const Process sender([&] {
    Node node({.provider = provider(), .context_bits = kBits});
    const fi_addr_t missing = fi_rx_addr(node.meet(scalable_box.get()), 3, kBits);
    node.inject(missing, 1);
    EXPECT_EQ(node.wait(node.send(missing, 1, 8, FI_DELIVERY_COMPLETE)), FI_EINVAL);
    refused.give();
  });
  receiver.join();
  EXPECT_GE(receiver.log_lines_with("receive context 3, which does not exist"), 1);
}

ON_EVERY_TRANSPORT(Contexts);

}  // namespace
}  // namespace weft::faults
