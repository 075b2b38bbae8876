// Peers that are killed, leave, or come back.
#include <gmock/gmock.h>

#include <csignal>

#include "fixture/injection.h"
#include "fixture/node.h"

namespace weft::faults {
namespace {

using testing::AnyOf;
using testing::HasSubstr;

constexpr auto kNoticedWithin = 2s;

class Death : public OnProvider {
 protected:
  Mailbox victim_box;
  Mailbox survivor_box;
};

TEST_P(Death, FailsAllThatDependsOnThePeerAndNothingElse) {
  const Mailbox bystander_box;
  const Cue linked, stopped, posted, killed;
  Process victim([&] {
    Node node({.provider = provider(), .region_size = kLargest});
    victim_box.put(node.card());
    node.exchange(node.meet(survivor_box.get()), 1);
    for (;;) node.progress(kPatience);
  });
  const Process bystander([&] {
    Node node(provider());
    bystander_box.put(node.card());
    const fi_addr_t peer = node.meet(survivor_box.get());
    node.exchange(peer, 1);
    node.complete(node.receive(peer, 2, kMiB));
    node.complete({node.send(peer, 3, 8, FI_DELIVERY_COMPLETE), node.send(peer, 4, 8, FI_DELIVERY_COMPLETE)});
  });
  const Process survivor([&] {
    Node node(provider());
    survivor_box.put(node.card());
    const fi_addr_t peer = node.meet(victim_box.get());
    const fi_addr_t other = node.meet(bystander_box.get());
    node.exchange(peer, 1);
    node.exchange(other, 1);
    linked.give();
    node.serve_until(stopped);
    const std::vector<Op> unrelated{node.receive(other, 3), node.receive(FI_ADDR_UNSPEC, 4)};
    const std::vector<Op> doomed = node.depend_on(peer, victim_box.get(), kLargest);
    posted.give();
    killed.await();

    const auto start = Clock::now();
    for (const Op& operation : doomed) {
      EXPECT_EQ(node.wait(operation), FI_ECONNRESET) << operation->cause;
      EXPECT_THAT(operation->cause, HasSubstr("peer fi_"));
    }
    EXPECT_LT(Clock::now() - start, kNoticedWithin);
    node.complete(node.send(other, 2, kMiB));
    node.complete(unrelated);
  });
  linked.await();
  victim.stop();
  stopped.give();
  posted.await();
  victim.kill();
  killed.give();
}

// Each victim does with the survivor what the survivor does with it, and dies when `plan_death` says.
void kill_in_turn(const std::string& provider, size_t largest, const std::function<void(int)>& plan_death,
                  int most_rounds) {
  const Mailbox victim_box, survivor_box;
  const Cue died, survived, outlived_plan;
  const Process survivor([&] {
    set("FI_WEFT_CONNECT_GRACE", "0");
    Node node({.provider = provider, .region_size = largest});
    survivor_box.put(node.card());
    for (int round = 1; round <= most_rounds && !outlived_plan.given(); ++round) {
      const Card card = victim_box.get(round);
      const fi_addr_t peer = node.meet(card);
      const Op last_word = node.receive(peer, 0);
      std::vector<Op> operations = node.depend_on(peer, card, largest);
      node.serve_until(died, round);
      const auto start = Clock::now();
      // Waiting for a keep-alive in every round would take minutes.
      if (provider.starts_with("udp") && !last_word->ended)
        operations.push_back(node.send(peer, 0, 8, FI_DELIVERY_COMPLETE));
      EXPECT_NE(node.wait(last_word), 0);
      for (const Op& operation : operations) {
        EXPECT_THAT(node.wait(operation), AnyOf(0, FI_ECONNRESET, FI_ECONNREFUSED)) << operation->cause;
      }
      EXPECT_LT(Clock::now() - start, kNoticedWithin) << "in round " << round;
      node.forget(peer);
      survived.give();
    }
  });
  for (int round = 0; round < most_rounds && !outlived_plan.given(); ++round) {
    Process victim([&] {
      Node node({.provider = provider, .region_size = largest});
      const Card card = survivor_box.get();
      const fi_addr_t peer = node.meet(card);
      victim_box.put(node.card());
      plan_death(round);
      node.complete(node.depend_on(peer, card, largest));
      outlived_plan.give();
      std::raise(SIGKILL);
    });
    await([&] { return victim.ended(); });
    died.give();
    survived.await(round + 1);
  }
  EXPECT_GT(survived.count(), 3);
}

TEST_P(Death, AtEveryAllocationAndSystemCall) {
  kill_in_turn(
      provider(), 300 * kKiB, [](int round) { inject_fault(Fault::kDeath, round); }, 1000);
}

// Shared memory moves its data with neither, so here a timer picks the moment.
TEST_P(Death, InTheMiddleOfCopying) {
  const auto plan_death = [](int round) { signal_self_later(SIGKILL, 1ns + 10us * round * round); };
  kill_in_turn(provider(), 4 * kMiB, plan_death, 40);
}

TEST_P(Death, LeavesWholeMessagesReceivable) {
  const Cue sent;
  Process victim([&] {
    Node node(provider());
    victim_box.put(node.card());
    const fi_addr_t peer = node.meet(survivor_box.get());
    node.complete(
        {node.send(peer, 1, 8, FI_TRANSMIT_COMPLETE), node.send(peer, 2, 48 * kKiB, FI_TRANSMIT_COMPLETE)});
    node.send(peer, 3, kLargest);
    node.complete(node.send(peer, 4, 8, FI_DELIVERY_COMPLETE));
    sent.give();
    linger();
  });
  const Process survivor([&] {
    set("FI_WEFT_CONNECT_GRACE", "0");
    Node node(provider());
    survivor_box.put(node.card());
    const fi_addr_t peer = node.meet(victim_box.get());
    EXPECT_EQ(node.wait(node.receive(peer, 0)), FI_ECONNRESET);
    node.complete({node.receive(peer, 1), node.receive(peer, 2, 48 * kKiB), node.receive(peer, 4)});
    EXPECT_FALSE(node.has_message(3)) << "its data died with the sender";
    EXPECT_EQ(node.wait(node.receive(peer, 3, kLargest)), FI_ECONNRESET);
  });
  sent.await();
  victim.kill();
}

TEST_P(Death, BeforeFirstContactIsARefusalAndNotABusyQueue) {
  Process([&] { victim_box.put(Node(provider()).card()); }).join();
  const Process survivor([&] {
    set("FI_WEFT_CONNECT_GRACE", "50ms");
    Node node(provider());
    const fi_addr_t peer = node.meet(victim_box.get());
    const auto start = Clock::now();
    const Op first = node.send(peer, 1);
    EXPECT_EQ(node.wait(first), FI_ECONNREFUSED);
    EXPECT_THAT(first->cause, HasSubstr("peer fi_"));
    EXPECT_GE(Clock::now() - start, 50ms);
    EXPECT_THAT(node.wait(node.send(peer, 1)), AnyOf(FI_ECONNREFUSED, FI_ECONNRESET));
  });
}

TEST_P(Death, IsFollowedByARestartAtTheSameAddress) {
  constexpr int kLives = 4;
  const Cue answered, noticed;
  const Process survivor([&] {
    Node node(provider());
    survivor_box.put(node.card());
    const fi_addr_t peer = node.meet(victim_box.get());
    for (int life = 1; life <= kLives; ++life) {
      std::ignore = victim_box.get(life);
      // Who speaks first after a restart changes from life to life.
      if (life % 2 == 0) node.serve_until([&] { return node.has_message(life); });
      node.exchange(peer, life, kMiB);
      const Op orphan = node.receive(peer, 0);
      node.serve_until(answered, 2 * life - 1);
      answered.give();
      EXPECT_EQ(node.wait(orphan), FI_ECONNRESET);
      noticed.give();
    }
  });
  for (int life = 1; life <= kLives; ++life) {
    Process victim([&] {
      const Card former = life == 1 ? Card() : victim_box.get();
      Node node({.provider = provider(), .same_address_as = life == 1 ? nullptr : &former});
      victim_box.put(node.card());
      if (life % 2 == 1) node.serve_until([&] { return node.has_message(life); });
      node.exchange(node.meet(survivor_box.get()), life, kMiB);
      answered.give();
      for (;;) node.progress(kPatience);
    });
    answered.await(2 * life);
    victim.kill();
    noticed.await(life);
  }
}

TEST_P(Death, AndRestartWhileTheSurvivorComputes) {
  const Cue linked, restarted;
  const Process survivor([&] {
    Node node(provider());
    survivor_box.put(node.card());
    const fi_addr_t peer = node.meet(victim_box.get());
    node.exchange(peer, 1);
    linked.give();
    restarted.await();
    node.complete(node.receive(FI_ADDR_UNSPEC, 2));
    node.complete(node.send(peer, 3, kMiB));
  });
  Process first_life([&] {
    Node node(provider());
    victim_box.put(node.card());
    node.exchange(node.meet(survivor_box.get()), 1);
    for (;;) node.progress(kPatience);
  });
  linked.await();
  first_life.kill();
  const Process second_life([&] {
    const Card former = victim_box.get();
    Node node({.provider = provider(), .same_address_as = &former});
    const fi_addr_t peer = node.meet(survivor_box.get());
    const Op greeting = node.send(peer, 2);
    restarted.give();
    node.complete({greeting, node.receive(peer, 3, kMiB)});
  });
}

TEST_P(Death, IsNotWhatAGoodbyeLooksLike) {
  const Process leaver([&] {
    Node node(provider());
    victim_box.put(node.card());
    node.complete(node.receive(FI_ADDR_UNSPEC, 2));
  });
  const Process survivor([&] {
    Node node(provider());
    const fi_addr_t peer = node.meet(victim_box.get());
    const Op patient = node.receive(peer, 0);
    const Op unmatched = node.send(peer, 1, kLargest);
    node.complete(node.send(peer, 2));
    EXPECT_EQ(node.wait(unmatched), FI_ESHUTDOWN);
    EXPECT_THAT(unmatched->cause, HasSubstr("closed its endpoint"));
    EXPECT_FALSE(node.has_message(0));
    EXPECT_FALSE(patient->ended);
  });
}

ON_EVERY_TRANSPORT(Death);

}  // namespace
}  // namespace weft::faults
