// Giving up a link to a peer that lives on.
#include <csignal>
#include <filesystem>
#include <thread>

#include "fixture/node.h"

namespace weft::faults {
namespace {

size_t open_sockets() {
  size_t count = 0;
  std::error_code closed_meanwhile;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    count += entry.is_socket(closed_meanwhile) ? 1 : 0;
  return count;
}

// Two endpoints of one process that have exchanged a message each way.
class Acquaintances {
 public:
  explicit Acquaintances(const std::string& provider) : near(provider), far(provider) {
    unlinked_ = open_sockets();
    to_far = near.meet(far.card());
    to_near = far.meet(near.card());
    finish({near.send(to_far, 1), far.send(to_near, 1), near.receive(to_far, 1), far.receive(to_near, 1)});
  }

  void serve_until(const std::function<bool()>& condition, Where where = Where::current()) {
    near.serve_until([&] { return far.progress(), condition(); }, where);
  }
  void serve_for(Clock::duration time) {
    serve_until([end = Clock::now() + time] { return Clock::now() >= end; });
  }
  void finish(const std::vector<Op>& operations) {
    for (const Op& operation : operations) {
      serve_until([&] { return operation->ended; }, operation->where);
      EXPECT_EQ(operation->error, 0) << operation->cause;
    }
  }
  void await_release(Where where = Where::current()) {
    serve_until([&] { return open_sockets() <= unlinked_ && shared_mappings() == 0; }, where);
  }

  Node near;
  Node far;
  fi_addr_t to_far;
  fi_addr_t to_near;

 private:
  size_t unlinked_;
};

using Removal = OnProvider;

TEST_P(Removal, ReleasesTheLinkOnceItsSendsHaveLeftAndThePeerCanStillSend) {
  Process actor([] {
    Acquaintances pair(provider());
    const Op unmatched = pair.near.send(pair.to_far, 2, kMiB);
    pair.near.forget(pair.to_far);
    pair.serve_for(250ms);
    pair.finish({pair.far.receive(FI_ADDR_UNSPEC, 2, kMiB), unmatched});
    pair.await_release();
    pair.finish({pair.far.send(pair.to_near, 3, kMiB), pair.near.receive(FI_ADDR_UNSPEC, 3, kMiB)});
  });
  actor.join();
  EXPECT_EQ(actor.log(), "");
}

// The pauses put a message at each step of parting.
TEST_P(Removal, KeepsThePeersMessagesInOrder) {
  Process actor([] {
    Acquaintances pair(provider());
    uint64_t sent = 0;
    for (int rounds_between = 1; rounds_between <= 8; ++rounds_between) {
      pair.near.forget(pair.to_far);
      std::this_thread::sleep_for(110ms);
      const uint64_t first = sent;
      for (int round = 0; round < 40; ++round) {
        if (round % rounds_between == 0) pair.far.inject(pair.to_near, sent++);
        pair.near.progress(1ms);
        pair.far.progress(1ms);
      }
      for (uint64_t tag = first; tag < sent; ++tag) {
        const Op message = pair.near.receive(FI_ADDR_UNSPEC, Node::kAnyTag);
        pair.finish({message});
        ASSERT_EQ(message->tag, tag);
      }
      pair.to_far = pair.near.meet(pair.far.card());
    }
    pair.near.forget(pair.to_far);
    pair.await_release();
  });
  actor.join();
  EXPECT_EQ(actor.log(), "");
}

TEST_P(Removal, DoesNotHideADeathFromThePeer) {
  for (const bool receive_comes_first : {true, false}) {
    const Mailbox victim_box, survivor_box;
    const Cue may_remove, may_die;
    Process victim([&] {
      Node node(provider());
      victim_box.put(node.card());
      const fi_addr_t peer = node.meet(survivor_box.get());
      node.exchange(peer, 1);
      node.serve_until(may_remove);
      node.forget(peer);
      node.serve_until(may_die);
      std::raise(SIGKILL);
    });
    Process([&] {
      Node node(provider());
      const size_t unlinked = open_sockets();
      survivor_box.put(node.card());
      const fi_addr_t peer = node.meet(victim_box.get());
      node.exchange(peer, 1);
      Op receive = receive_comes_first ? node.receive(peer, 2) : nullptr;
      may_remove.give();
      const auto later = Clock::now() + 400ms;
      node.serve_until([&] { return receive ? Clock::now() >= later : open_sockets() <= unlinked; });
      if (!receive) receive = node.receive(peer, 2);
      may_die.give();
      EXPECT_NE(node.wait(receive), 0);
    }).join();
    await([&] { return victim.ended(); });
  }
}

ON_EVERY_TRANSPORT(Removal);

using CrossedDials = OnProvider;

// Like a halo exchange, each side has sent again before it reads, so neither link is ever idle for long.
TEST_P(CrossedDials, LeaveOneLinkAndKeepTheOrderOfAnExchangeThatNeverPauses) {
  Process actor([] {
    constexpr uint64_t kAhead = 3;
    // A link has one at each end.
    const size_t unlinked = connected_sockets().size();
    // A background thread may accept the first call before the second is made.
    repeat_until([&] {
      Node near(provider()), far(provider());
      const fi_addr_t to_far = near.meet(far.card()), to_near = far.meet(near.card());
      near.inject(to_far, 0);
      far.inject(to_near, 0);
      const bool crossed = connected_sockets().size() == unlinked + 4;

      std::atomic<uint64_t> last = UINT64_MAX;
      const auto exchange = [&](Node& node, fi_addr_t peer, bool decides) {
        const auto deadline = Clock::now() + kPatience;
        for (uint64_t tag = 1; tag < kAhead; ++tag) node.inject(peer, tag);
        for (uint64_t tag = 0; tag < last; ++tag) {
          node.inject(peer, tag + kAhead);
          const Op message = node.receive(peer, Node::kAnyTag);
          node.complete(message);
          if (message->tag != tag) give_up("a message has overtaken another");
          if (Clock::now() > deadline) give_up("both links stay");
          if (decides && last == UINT64_MAX && tag % 64 == 0 && connected_sockets().size() == unlinked + 2)
            last = tag + 100;
        }
      };
      std::thread other([&] { exchange(far, to_near, false); });
      exchange(near, to_far, true);
      other.join();
      return crossed;
    });
  });
  actor.join();
  EXPECT_EQ(actor.log(), "");
}

ON_PROVIDERS(CrossedDials, "shm", "tcp");

}  // namespace
}  // namespace weft::faults
