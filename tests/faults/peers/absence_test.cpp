// One side has left the library to compute, and the other must get on without it. No test here measures time:
// the side that is away makes no call until the other has finished.
#include <gmock/gmock.h>
#include <rdma/fi_tagged.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "fixture/node.h"

namespace weft::faults {
namespace {

constexpr size_t kOffered = 4 * kMiB;

class Absence : public OnProvider {
 protected:
  // Each returns the peer, once the two have a session.
  fi_addr_t meet_as_stayer(Node& node, int round = 1) const {
    return meet(node, stayer_box, leaver_box, round, true);
  }
  fi_addr_t meet_as_leaver(Node& node, int round = 1) const {
    return meet(node, leaver_box, stayer_box, round, false);
  }

  Mailbox stayer_box;
  Mailbox leaver_box;

 private:
  // Only one side dials. Otherwise a read could be the first in the session that is kept, where the target
  // has yet to share its region.
  static fi_addr_t meet(Node& node, const Mailbox& ours, const Mailbox& theirs, int round, bool dials) {
    ours.put(node.card());
    const fi_addr_t peer = node.meet(theirs.get(round));
    node.complete(dials ? node.send(peer, 99) : node.receive(FI_ADDR_UNSPEC, 99));
    for (uint64_t tag = 100; tag < 102; ++tag) node.exchange(peer, tag);
    return peer;
  }
};

// Longer than the progress thread stays interested in a worker that needs nothing.
void let_the_progress_thread_fall_asleep() { std::this_thread::sleep_for(100ms); }

TEST_P(Absence, ASendCompletesToAReceiverThatHasPostedAndLeft) {
  const Cue left, sent;
  const Process receiver([&] {
    Node node(provider());
    const Op message = node.receive(meet_as_leaver(node), 1, kOffered);
    let_the_progress_thread_fall_asleep();
    left.give();
    sent.await();
    node.complete(message);
  });
  const Process sender([&] {
    Node node(provider());
    const fi_addr_t peer = meet_as_stayer(node);
    node.serve_until(left);
    node.complete(node.send(peer, 1, kOffered, FI_DELIVERY_COMPLETE));
    sent.give();
  });
}

// The first leave straight from the program's buffer, and the rest have to be kept.
TEST_P(Absence, LongInjectsToAStoppedReceiverGiveTheirBufferBackAtOnce) {
  constexpr size_t kSize = 64 * kKiB;
  constexpr uint64_t kCount = 48;
  const Cue stopped, injected, received;
  const Process receiver([&] {
    Node node(provider());
    const fi_addr_t peer = meet_as_leaver(node);
    std::raise(SIGSTOP);
    for (uint64_t tag = 0; tag < kCount; ++tag) node.complete(node.receive(peer, tag, kSize));
    received.give();
  });
  const Process sender([&] {
    Node node(provider());
    const fi_addr_t peer = meet_as_stayer(node);
    node.serve_until(stopped);
    std::vector<char> reused(kSize);
    for (uint64_t tag = 0; tag < kCount; ++tag) {
      std::ranges::copy(pattern(tag, kSize), reused.begin());
      ASSERT_EQ(fi_tinject(node.endpoint(), reused.data(), kSize, peer, tag), 0);
      std::ranges::fill(reused, 0);
    }
    injected.give();
    node.serve_until(received);
  });
  receiver.await_stop_or_end();
  stopped.give();
  injected.await();
  receiver.resume();
}

TEST_P(Absence, EveryKindOfRmaCompletesAtATargetThatHasLeft) {
  const Cue left, done;
  const Process target([&] {
    Node node({.provider = provider(), .region_size = kOffered});
    meet_as_leaver(node);
    let_the_progress_thread_fall_asleep();
    left.give();
    done.await();
  });
  const Process initiator([&] {
    Node node(provider());
    const fi_addr_t peer = meet_as_stayer(node);
    const Card card = leaver_box.get();
    node.serve_until(left);
    for (const size_t size : {size_t{8}, kOffered}) {
      node.complete(node.write(peer, card, size));
      node.complete(node.read(peer, card, size));
    }
    node.complete(node.fetch_add(peer, card));
    done.give();
  });
}

ON_EVERY_TRANSPORT(Absence);

// A stopped process has no progress thread either, so only direct access can do these.
class AbsenceOverShm : public Absence {
 protected:
  void SetUp() override {
    if (!cross_memory_attach_works()) GTEST_SKIP() << "this needs cross-memory attach between siblings";
  }

  static constexpr int kMoments = kSanitized ? 4 : 20;
  // Each round strikes later in the copy.
  static std::chrono::nanoseconds moment_of(int round) { return 1'500'000ns * round / kMoments; }

  // The progress thread may still be in the round in which it answered. A call of our own waits for its end.
  static void stop_once_served(Node& node, const Cue& served, int times = 1) {
    node.serve_until(served, times);
    node.progress();
    std::raise(SIGSTOP);
  }

  // The receiver is stopped in mid-pull, and the sender then does `meanwhile`.
  void pull_from_sender_that(const std::function<void(Node&)>& meanwhile) const;
};

TEST_P(AbsenceOverShm, AReceiverPullsFromAStoppedSender) {
  if (device_buffers_everywhere()) GTEST_SKIP() << "cross-memory attach cannot reach device memory";
  const Cue stopped, received;
  const Process sender([&] {
    Node node(provider());
    const fi_addr_t peer = meet_as_leaver(node);
    const std::vector<Op> sends{node.send(peer, 1, kOffered, FI_DELIVERY_COMPLETE),
                                node.send(peer, 2, kMiB + 1)};
    std::raise(SIGSTOP);
    node.complete(sends);
  });
  const Process receiver([&] {
    Node node(provider());
    const fi_addr_t peer = meet_as_stayer(node);
    node.serve_until(stopped);
    node.complete(node.receive(peer, 2, kMiB + 1));
    node.complete(node.receive(peer, 1, kOffered));
    received.give();
  });
  sender.await_stop_or_end();
  stopped.give();
  received.await();
  sender.resume();
}

void AbsenceOverShm::pull_from_sender_that(const std::function<void(Node&)>& meanwhile) const {
  constexpr char kSecret = '\xff';
  for (int round = 1; round <= kMoments; ++round) {
    const Cue sender_stopped, acted, over;
    Process sender([&] {
      Node node(provider());
      const std::span<const char> bytes = pattern(1, kOffered);
      std::string source(bytes.begin(), bytes.end());
      node.send_bytes(meet_as_leaver(node, round), 1, source);
      std::raise(SIGSTOP);
      meanwhile(node);
      std::memset(source.data(), kSecret, source.size());
      acted.give();
      over.await();
    });
    const Process receiver([&] {
      Node node(provider());
      const fi_addr_t peer = meet_as_stayer(node, round);
      node.serve_until(sender_stopped);
      node.serve_until([&] { return node.has_message(1); });
      const Op message = node.receive(peer, 1, kOffered);
      signal_self_later(SIGSTOP, moment_of(round));
      // Node checks the bytes of a receive that succeeds.
      EXPECT_THAT(node.wait(message), testing::AnyOf(0, FI_ESHUTDOWN, FI_ECONNRESET)) << message->cause;
      EXPECT_EQ(std::string_view(message->buffer.get(), kOffered).find(std::string(64, kSecret)),
                std::string_view::npos);
      acted.await();
      over.give();
    });
    sender.await_stop_or_end();
    sender_stopped.give();
    receiver.await_stop_or_end();
    sender.resume();
    await([&] { return acted.given() || sender.ended(); });
    acted.give();
    receiver.resume();
    over.await();
    await([&] { return sender.ended(); });
  }
}

TEST_P(AbsenceOverShm, APullKeepsNothingOfASourceThatIsWithdrawn) {
  pull_from_sender_that([](Node& node) { node.close_endpoint(); });
}

TEST_P(AbsenceOverShm, APullEndsIfItsSenderIsKilled) {
  pull_from_sender_that([](Node& /*node*/) { std::raise(SIGKILL); });
}

TEST_P(AbsenceOverShm, AStoppedTargetIsReadUntilItClosesTheRegion) {
  if (device_buffers_everywhere()) GTEST_SKIP() << "cross-memory attach cannot reach device memory";
  const Cue shown_key, stopped, was_read, closed, refused;
  const Process target([&] {
    Node node({.provider = provider(), .region_size = kOffered});
    meet_as_leaver(node);
    stop_once_served(node, shown_key);
    node.close_region();
    closed.give();
    node.serve_until(refused);
  });
  const Process initiator([&] {
    Node node(provider());
    const fi_addr_t peer = meet_as_stayer(node);
    const Card card = leaver_box.get();
    node.complete(node.read(peer, card, 8));
    // That read may have been made directly, and this one ends only after its answer. The answer must not
    // come among the next reads, of which the longest is made directly only while an earlier one is
    // unanswered.
    node.complete(node.fetch_add(peer, card));
    shown_key.give();
    stopped.await();
    for (const size_t size : {size_t{8}, 48 * kKiB, kOffered}) node.complete(node.read(peer, card, size));
    was_read.give();
    closed.await();
    for (const size_t size : kSizes) EXPECT_EQ(node.wait(node.read(peer, card, size)), FI_EKEYREJECTED);
    refused.give();
  });
  target.await_stop_or_end();
  stopped.give();
  was_read.await();
  target.resume();
}

TEST_P(AbsenceOverShm, ADirectReadOvertakesNeitherAWriteNorASend) {
  for (int round = 1; round <= 2; ++round) {
    const Cue shown_key, stopped, tried, done;
    const Process target([&] {
      Node node({.provider = provider(), .region_size = kMiB});
      meet_as_leaver(node, round);
      stop_once_served(node, shown_key);
      node.serve_until(done);
    });
    const Process initiator([&] {
      Node node(provider());
      const fi_addr_t peer = meet_as_stayer(node, round);
      const Card card = leaver_box.get(round);
      node.complete(node.read(peer, card, 8));
      shown_key.give();
      stopped.await();
      const Op earlier = round == 1 ? node.write(peer, card, 8) : node.send(peer, 1);
      const Op read = node.read(peer, card, 48 * kKiB);
      node.progress(20ms);
      node.progress(20ms);
      EXPECT_FALSE(read->ended);
      tried.give();
      node.complete({earlier, read});
      done.give();
    });
    target.await_stop_or_end();
    stopped.give();
    tried.await();
    target.resume();
  }
}

// Each read has been asked for when the other frame leaves. A message may make the target change its region.
TEST_P(AbsenceOverShm, AReadBecomesDirectBehindALaterAcknowledgementButNotBehindALaterSend) {
  if (device_buffers_everywhere()) GTEST_SKIP() << "cross-memory attach cannot reach device memory";
  const Cue shown_key, stopped, tried, done;
  const Process target([&] {
    Node node({.provider = provider(), .region_size = kMiB});
    const fi_addr_t peer = meet_as_leaver(node);
    node.serve_until(shown_key, 1);
    const Op send = node.send(peer, 1, 8, FI_DELIVERY_COMPLETE);
    std::raise(SIGSTOP);
    node.complete(send);
    stop_once_served(node, shown_key, 2);
    node.serve_until(done);
  });
  const Process initiator([&] {
    Node node(provider());
    const fi_addr_t peer = meet_as_stayer(node);
    const Card card = leaver_box.get();
    const auto read_once_stopped = [&](int round) {
      // After an answer, the next read asks first.
      node.complete(node.fetch_add(peer, card));
      // Otherwise that thread could answer the target before the read, or finish the read before the send.
      let_the_progress_thread_fall_asleep();
      shown_key.give();
      stopped.await(round);
      return node.read(peer, card, 8);
    };
    node.complete(node.read(peer, card, 8));
    node.complete(read_once_stopped(1));
    node.complete(node.receive(peer, 1));
    tried.give();

    const Op read = read_once_stopped(2);
    const Op later = node.send(peer, 2);
    node.progress(20ms);
    node.progress(20ms);
    EXPECT_FALSE(read->ended);
    tried.give();
    node.complete({read, later});
    done.give();
  });
  for (int round = 1; round <= 2; ++round) {
    shown_key.await(round);
    target.await_stop_or_end();
    stopped.give();
    tried.await(round);
    target.resume();
  }
}

TEST_P(AbsenceOverShm, ASenderServesAReceiverThatIsForbiddenToPull) {
  const Cue received;
  const Process sender([&] {
    Node node(provider());
    const Op send = node.send(meet_as_leaver(node), 1, kOffered);
    received.await();
    node.complete(send);
  });
  const Process receiver([&] {
    ban({SYS_process_vm_readv});
    Node node(provider());
    node.complete(node.receive(meet_as_stayer(node), 1, kOffered));
    received.give();
  });
}

ON_PROVIDERS(AbsenceOverShm, "shm", "weft");

}  // namespace
}  // namespace weft::faults
