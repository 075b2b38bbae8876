// Over shm, each process may be copying into or out of the other's memory when something befalls one of them.
#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "fixture/node.h"

namespace weft::faults {
namespace {

constexpr size_t kTransferSize = 2 * kMiB;
// A link's first transfers take the ring, and as many after them go directly.
constexpr int kTransfersByEachWay = 3;
constexpr int kMoments = kSanitized ? 6 : 30;

class CopyingDirectly : public testing::Test {
 protected:
  void SetUp() override {
    if (!cross_memory_attach_works())
      GTEST_SKIP() << "this needs cross-memory attach between siblings, and a /proc of its own";
  }

  // Each returns the peer, once the next transfer will be a direct one.
  fi_addr_t prepare_sender(Node& node, int round) const {
    sender_box.put(node.card());
    const fi_addr_t peer = node.meet(receiver_box.get(round));
    for (int i = 0; i < kTransfersByEachWay; ++i) node.complete(node.send(peer, 1, kTransferSize));
    node.exchange(peer, 2);
    return peer;
  }
  fi_addr_t prepare_receiver(Node& node, int round) const {
    // These tests are about the sender's copies, which a receiver that pulls would take over.
    ban({SYS_process_vm_readv});
    receiver_box.put(node.card());
    const fi_addr_t peer = node.meet(sender_box.get(round));
    for (int i = 0; i < kTransfersByEachWay; ++i) node.complete(node.receive(peer, 1, kTransferSize));
    return peer;
  }
  static std::vector<Op> post_receives(Node& node, fi_addr_t peer) {
    std::vector<Op> receives(kTransfersByEachWay);
    for (Op& receive : receives) receive = node.receive(peer, 3, kTransferSize);
    node.exchange(peer, 2);
    return receives;
  }

  // Each round strikes later in the transfers.
  static std::chrono::nanoseconds moment_of(int round) { return 1'500'000ns * round / kMoments; }

  void take_buffers_back_from_sender(int signal) const;

  Mailbox sender_box;
  Mailbox receiver_box;
};

void CopyingDirectly::take_buffers_back_from_sender(int signal) const {
  for (int round = 1; round <= kMoments; ++round) {
    const Cue struck, closed, gone;
    Process sender([&] {
      Node node(std::string("shm"));
      const fi_addr_t peer = prepare_sender(node, round);
      signal_self_later(signal, moment_of(round));
      std::vector<Op> sends(kTransfersByEachWay);
      for (Op& send : sends) send = node.send(peer, 3, kTransferSize);
      for (const Op& send : sends) node.wait(send);
      closed.await();
    });
    const Process receiver([&] {
      Node node(std::string("shm"));
      const std::vector<Op> receives = post_receives(node, prepare_receiver(node, round));
      node.serve_until(struck);
      node.close_endpoint();
      for (const Op& receive : receives) std::memset(receive->buffer.get(), 0, kTransferSize);
      closed.give();
      gone.await();
      const std::string zeros(kTransferSize, 0);
      for (const Op& receive : receives)
        EXPECT_TRUE(std::string_view(receive->buffer.get(), kTransferSize) == zeros) << "in round " << round;
    });
    sender.await_stop_or_end();
    struck.give();
    closed.await();
    sender.resume();
    await([&] { return sender.ended(); });
    gone.give();
  }
}

TEST_F(CopyingDirectly, AReceiverGetsItsBuffersBackFromAStoppedSender) {
  take_buffers_back_from_sender(SIGSTOP);
}

TEST_F(CopyingDirectly, AReceiverGetsItsBuffersBackFromAKilledSender) {
  take_buffers_back_from_sender(SIGKILL);
}

// Node checks the bytes of every receive that succeeds.
TEST_F(CopyingDirectly, AStoppedReceiverNeverTakesWhatTheSenderHasOverwrittenForData) {
  for (int round = 1; round <= kMoments; ++round) {
    const Cue struck, overwritten, over;
    const Process sender([&] {
      Node node(std::string("shm"));
      const std::span<const char> bytes = pattern(3, kTransferSize);
      std::string source(bytes.begin(), bytes.end());
      const fi_addr_t peer = prepare_sender(node, round);
      for (int i = 0; i < kTransfersByEachWay; ++i) node.send_bytes(peer, 3, source);
      node.serve_until(struck);
      node.close_endpoint();
      std::memset(source.data(), 0, source.size());
      overwritten.give();
      over.await();
    });
    const Process receiver([&] {
      Node node(std::string("shm"));
      const std::vector<Op> receives = post_receives(node, prepare_receiver(node, round));
      signal_self_later(SIGSTOP, moment_of(round));
      node.serve_until(overwritten);
      // A goodbye fails only those that had been matched.
      for (int read = 0; read < 20; ++read) node.progress();
      for (const Op& receive : receives) EXPECT_THAT(receive->error, testing::AnyOf(0, FI_ESHUTDOWN));
      over.give();
    });
    receiver.await_stop_or_end();
    struck.give();
    overwritten.await();
    receiver.resume();
  }
}

// Bytes that went directly must not count against what the receiver reads of a ring whose writer has gone.
TEST_F(CopyingDirectly, WhatFollowsArrivesAfterTheSenderHasLeft) {
  if (device_buffers_everywhere()) GTEST_SKIP() << "cross-memory attach cannot reach device memory";
  constexpr size_t kWithATail = 2 * kTransferSize + 100 * kKiB;
  constexpr int kFollowers = 40;
  const Cue rts_came, sender_stopped;
  Process sender([&] {
    Node node(std::string("shm"));
    const fi_addr_t peer = prepare_sender(node, 1);
    const Op large = node.send(peer, 3, kWithATail);
    node.send(peer, 4);
    node.complete(large);
    for (int i = 0; i < kFollowers; ++i) node.complete(node.send(peer, 5));
  });
  const Process receiver([&] {
    Node node(std::string("shm"));
    const fi_addr_t peer = prepare_receiver(node, 1);
    node.exchange(peer, 2);
    node.complete(node.receive(peer, 4));
    rts_came.give();
    sender_stopped.await();
    const Op large = node.receive(peer, 3, kWithATail);
    // A receiver that shares its processor tries a pull first, and sends its CTS only in the next round.
    node.progress();
    const size_t linked = open_descriptors();
    std::raise(SIGSTOP);
    // The progress thread is to find the hang-up before a round finds the records.
    await([&] { return open_descriptors() < linked; });
    node.complete(large);
    for (int i = 0; i < kFollowers; ++i) node.complete(node.receive(peer, 5));
  });
  rts_came.await();
  sender.stop();
  sender_stopped.give();
  receiver.await_stop_or_end();
  sender.resume();
  sender.join();
  receiver.resume();
}

class ForbiddenToCopyDirectly : public CopyingDirectly {
 protected:
  // Returns how often the sender logged a refusal.
  size_t transfer(const std::function<void()>& confine_sender) const {
    Process sender([&] {
      set("FI_LOG_LEVEL", "info");
      confine_sender();
      Node node(std::string("shm"));
      const fi_addr_t peer = prepare_sender(node, 1);
      for (int i = 0; i < kTransfersByEachWay; ++i) node.complete(node.send(peer, 3, kTransferSize));
    });
    const Process receiver([&] {
      Node node(std::string("shm"));
      node.complete(post_receives(node, prepare_receiver(node, 1)));
    });
    sender.join();
    return sender.log_lines_with("cross-memory attach");
  }
};

TEST_F(ForbiddenToCopyDirectly, ASenderTriesOnceAndThenTakesTheRing) {
  if (device_buffers_everywhere()) GTEST_SKIP() << "cross-memory attach cannot reach device memory";
  EXPECT_EQ(transfer([] { ban({SYS_process_vm_writev}); }), 1);
}

TEST_F(ForbiddenToCopyDirectly, ASettingKeepsItFromTrying) {
  const auto confine = [] {
    set("FI_SHM_DISABLE_CMA", "1");
    ban({SYS_process_vm_writev});
  };
  EXPECT_EQ(transfer(confine), 0);
}

}  // namespace
}  // namespace weft::faults
