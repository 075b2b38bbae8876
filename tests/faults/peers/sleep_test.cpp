// Blocking reads and wait descriptors.
#include <algorithm>
#include <thread>

#include "fixture/injection.h"
#include "fixture/node.h"

namespace weft::faults {
namespace {

using Wait = void (Node::*)(std::chrono::milliseconds);

class Sleep : public OnProvider {
 protected:
  static void play_both_sides(const std::function<void(Node&, fi_addr_t peer, int side)>& play) {
    const std::array<Mailbox, 2> boxes;
    const auto act = [&](int side) {
      Node node(provider());
      boxes[side].put(node.card());
      play(node, node.meet(boxes[1 - side].get()), side);
    };
    const Process first([&] { act(0); });
    const Process second([&] { act(1); });
  }

  // The pauses sweep across the moment at which the other side stops spinning and goes to sleep.
  static void expect_every_wake_up(Wait wait) {
    play_both_sides([&](Node& node, fi_addr_t peer, int side) {
      constexpr int kTurns = kSanitized ? 2000 : 6000;
      for (int turn = 0; turn < kTurns; ++turn) {
        // None at first: after a long message shm keeps a timer, which would make up for a lost wake-up.
        const size_t size = turn > kTurns / 2 && turn % 101 == 0 ? kMiB : 8;
        const bool speaks = turn % 2 == side;
        for (const auto end = Clock::now() + 300ns * (turn % 200); speaks && Clock::now() < end;) {
        }
        const Op operation = speaks ? node.send(peer, turn, size) : node.receive(peer, turn, size);
        for (const auto deadline = Clock::now() + kPatience; !operation->ended;) {
          (node.*wait)(kPatience);
          ASSERT_LT(Clock::now(), deadline) << "slept through turn " << turn;
        }
        node.complete(operation);
      }
    });
  }
};

TEST_P(Sleep, ABlockingReadMissesNoWakeUp) { expect_every_wake_up(&Node::progress); }

TEST_P(Sleep, AWaitDescriptorMissesNoWakeUp) { expect_every_wake_up(&Node::progress_by_descriptor); }

// The promise is about the product. A sanitized build is unoptimised as well, so there the tests only tell
// sleeping from ticking or spinning.
constexpr int kMostPercent = kSanitized ? 5 : 1;

// One side waits in each way, with a receive posted and a send that waits for its match. The time is that
// of the processor, progress thread included, so a busy machine does not change it.
TEST_P(Sleep, CostsUnderOnePercentOfACore) {
  constexpr auto kWindow = 1000ms;
  const std::array<Cue, 2> measured;
  play_both_sides([&](Node& node, fi_addr_t peer, int side) {
    const auto wait_for = [&](std::chrono::milliseconds time) {
      const Wait wait = side == 0 ? &Node::progress : &Node::progress_by_descriptor;
      for (const auto end = Clock::now() + time; Clock::now() < end;) {
        (node.*wait)(
            std::chrono::ceil<std::chrono::milliseconds>(std::max<Clock::duration>(end - Clock::now(), 1ms)));
      }
    };
    node.exchange(peer, 1, kMiB);
    const std::vector<Op> waiting{node.receive(peer, 2), node.send(peer, 3, kMiB)};
    wait_for(100ms);
    const auto before = processor_time();
    wait_for(kWindow);
    EXPECT_LT(processor_time() - before, kWindow * kMostPercent / 100);
    // The other side's window may end later, and must not see the traffic that follows.
    measured[side].give();
    measured[1 - side].await();
    node.exchange(peer, 4);
    node.complete({node.send(peer, 2), node.receive(peer, 3, kMiB)});
    node.complete(waiting);
  });
}

// Here the sender has bytes to get rid of, and no room for them.
TEST_P(Sleep, CostsAsLittleBehindAStoppedPeer) {
  constexpr auto kWindow = 1000ms;
  const Mailbox box;
  const Cue linked, stopped;
  Process receiver([&] {
    Node node(provider());
    box.put(node.card());
    for (;;) node.progress(kPatience);
  });
  Process sender([&] {
    Node node(provider());
    const fi_addr_t peer = node.meet(box.get());
    node.complete(node.send(peer, 1, 8, FI_DELIVERY_COMPLETE));
    linked.give();
    stopped.await();
    for (int tag = 0; tag < 300; ++tag) node.send(peer, tag, 48 * kKiB, FI_DELIVERY_COMPLETE);
    node.progress(100ms);
    const auto before = processor_time();
    node.progress(kWindow);
    EXPECT_LT(processor_time() - before, kWindow * kMostPercent / 100);
    linked.give();
    stopped.await(2);
  });
  linked.await();
  receiver.stop();
  stopped.give();
  linked.await(2);
  receiver.kill();
  stopped.give();
}

ON_EVERY_TRANSPORT(Sleep);

TEST(IdleUdpLink, AllocatesNothingForItsKeepAlives) {
  const Process actor([] {
    // Eight keep-alives a second.
    set("FI_WEFT_SILENCE_LIMIT", "20s");
    Node node({.provider = "udp;ofi_rxd"});
    node.exchange(node.meet(node.card()), 1);
    repeat_until([] {
      inject_fault(Fault::kOneAllocation, 0);
      std::this_thread::sleep_for(600ms);
      lift_fault();
      return fault_struck() == nullptr;
    });
  });
}

}  // namespace
}  // namespace weft::faults
