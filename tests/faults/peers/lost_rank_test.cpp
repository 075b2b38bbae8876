// The line with which a job tells its user of a lost rank.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <deque>

#include "fixture/node.h"

namespace weft::faults {
namespace {

class LostRank : public OnProvider {
 protected:
  static constexpr std::string_view kNotice = ") lost rank ";

  // Ranks with different `host`s cannot agree through the kernel, as those on different machines.
  void become_rank(int rank, int host = 0) const {
    checked(dup2(checked(open(getenv("FI_LOG_LOCATION"), O_WRONLY | O_APPEND)), STDERR_FILENO));
    set("OMPI_COMM_WORLD_RANK", std::to_string(rank).c_str());
    set("FI_WEFT_JOB", fmt::format("{}.{}", director_, host).c_str());
  }

  std::array<Mailbox, 4> cards;
  Cue ready;

 private:
  pid_t director_ = getpid();
};

TEST_P(LostRank, IsNamedInOneLineHoweverManyWaitForIt) {
  constexpr int kWitnesses = 3;
  const Cue noticed;
  Process victim([&] {
    become_rank(0);
    Node node(provider());
    cards[0].put(node.card());
    for (int rank = 1; rank <= kWitnesses; ++rank) node.exchange(node.meet(cards[rank].get()), rank);
    node.serve_until([] { return false; });
  });
  std::deque<Process> witnesses;
  for (int rank = 1; rank <= kWitnesses; ++rank) {
    witnesses.emplace_back([&] {
      become_rank(rank);
      Node node(provider());
      cards[rank].put(node.card());
      const fi_addr_t peer = node.meet(cards[0].get());
      node.exchange(peer, rank);
      const Op awaited = node.receive(peer, 0);
      ready.give();
      EXPECT_EQ(node.wait(awaited), FI_ECONNRESET);
      noticed.give();
      noticed.await(kWitnesses);
    });
  }
  ready.await(kWitnesses);
  victim.kill();
  std::string logs;
  for (Process& witness : witnesses) {
    witness.join();
    logs += witness.log();
  }
  EXPECT_EQ(occurrences(logs, kNotice), 1U) << logs;
  EXPECT_THAT(
      logs, testing::ContainsRegex(fmt::format(
                "weft: rank [1-3] \\([^ ]+, pid [0-9]+\\) lost rank 0 \\([^ ]+, pid {}\\): its process ended",
                victim.id())));
}

TEST_P(LostRank, IsNotFollowedByALineForEachRankThatEndsInTurn) {
  const auto play = [&](int rank) {
    become_rank(rank, rank);
    Node node(provider());
    cards[rank].put(node.card());
    const fi_addr_t lower = rank > 0 ? node.meet(cards[rank - 1].get()) : FI_ADDR_UNSPEC;
    const fi_addr_t higher = rank < 2 ? node.meet(cards[rank + 1].get()) : FI_ADDR_UNSPEC;
    if (rank > 0) node.exchange(lower, rank);
    if (rank < 2) node.exchange(higher, rank + 1);
    const Op awaited = node.receive(lower, 0);
    ready.give();
    EXPECT_EQ(node.wait(awaited), FI_ECONNRESET);
    if (rank == 2) return;
    node.complete(node.send(higher, 9, 8, FI_TRANSMIT_COMPLETE));
    std::raise(SIGKILL);
  };
  Process first([&] { play(0); });
  Process second([&] { play(1); });
  Process third([&] { play(2); });
  ready.await(3);
  first.kill();
  await([&] { return second.ended(); });
  third.join();
  EXPECT_EQ(second.log_lines_with(kNotice), 1U);
  EXPECT_EQ(third.log_lines_with(kNotice), 0U);
}

TEST_P(LostRank, GoesUnmentionedWithNoWorkUnderWayOrOutsideAJob) {
  for (const bool in_job : {true, false}) {
    const std::array<Mailbox, 2> boxes;
    const Cue idle, over;
    const auto play = [&](int rank) {
      if (in_job) become_rank(rank);
      Node node(provider());
      boxes[rank].put(node.card());
      const fi_addr_t peer = node.meet(boxes[1 - rank].get());
      node.exchange(peer, 1);
      const Op awaited = node.receive(in_job ? FI_ADDR_UNSPEC : peer, 0);
      idle.give();
      node.serve_until(over);
    };
    Process victim([&] { play(0); });
    Process witness([&] { play(1); });
    idle.await(2);
    victim.kill();
    await([&] { return witness.log_lines_with("link to peer") != 0; });
    over.give();
    witness.join();
    EXPECT_EQ(witness.log_lines_with(") lost "), 0U);
  }
}

ON_PROVIDERS(LostRank, "shm", "tcp");

}  // namespace
}  // namespace weft::faults
