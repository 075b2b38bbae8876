#include <gmock/gmock.h>

#include <random>

#include "why/made_up_job.h"

namespace weft::tools::why {
namespace {

using State = Member::State;
using testing::HasSubstr;
using testing::Not;

TEST(Collectives, ASkippedOneNamesTheRankThatIsElsewhere) {
  MadeUpJob job(500);
  job.receives(2, 3, kBarrierTag);
  job.rest_wait_for(2, kAllreduceTag);
  EXPECT_EQ(job.text(),
            "499 ranks wait in MPI_Allreduce on MPI_COMM_WORLD, for 312 s: ranks 0-1, 3-499.\n"
            "They wait for rank 2 (n0, pid 102), which is in MPI_Barrier.\n"
            "The collectives do not match: rank 2 has skipped MPI_Allreduce, or changed their order.\n");
  EXPECT_EQ(job.explain().verdict, Verdict::kHung);
}

TEST(Collectives, TheMajorityCanBeBeyondAReduction) {
  MadeUpJob job(8);
  job.receives(0, 2, kReduceTag);
  job.rest_wait_for(0);
  EXPECT_EQ(job.blame(), "collective_mismatch 0 2?");
  job.has_sent(4, 0, kReduceTag);
  EXPECT_EQ(job.blame(), "collective_mismatch 2");
}

TEST(Collectives, OneRankAloneInABroadcastIsTheLikelierCulprit) {
  MadeUpJob job(8);
  job.receives(2, 0, kBcastTag);
  job.rest_wait_for(2, kAllreduceTag);
  EXPECT_THAT(job.text(), HasSubstr("They wait for rank 2 (n0, pid 102), which is in MPI_Bcast."));
  EXPECT_THAT(job.text(), HasSubstr("Unsure: rank 0 may instead have skipped MPI_Bcast."));
}

TEST(Collectives, ASmallCommunicatorOutweighsThoseWhoWaitForIt) {
  MadeUpJob job(64);
  for (const uint32_t rank : {0, 1}) job.receives(rank, 2, on_communicator(3, kAllreduceTag));
  job.rest_wait_for(0);
  EXPECT_EQ(job.blame(), "collective_mismatch 2");
  EXPECT_THAT(job.text(), HasSubstr("2 ranks wait in MPI_Allreduce on communicator 3"));
}

TEST(Collectives, TheStepsOfOpenMpi5AreJoined) {
  MadeUpJob job(8, "libmpi.so.40 libopen-pal.so.80");
  job.receives(2, 3, on_communicator(7, kBarrierTag));
  job.receives(0, 2, on_communicator(3, kReduceTag));
  job.receives(4, 0, on_communicator(5, 0xffffffd0));
  for (const uint32_t rank : {1, 3, 5, 6, 7}) job.receives(rank, rank / 4 * 4, on_communicator(3, kBcastTag));
  EXPECT_EQ(job.blame(), "collective_mismatch 2");
  EXPECT_THAT(job.text(), HasSubstr("7 ranks wait in MPI_Allreduce, for 312 s"));

  job.endpoint(2).posted_receives[0].tag = on_communicator(3, kBcastTag);
  EXPECT_THAT(job.text(), Not(HasSubstr("MPI_Allreduce")));
}

TEST(Collectives, StepsOnSeveralHostsAreTakenForTheWorld) {
  MadeUpJob job(8, "libmpi.so.40 libopen-pal.so.80");
  for (const uint32_t rank : {0, 1, 3}) job.receives(rank, 2, on_communicator(9, kAllreduceTag));
  job.receives(4, 0, on_communicator(8, kBarrierTag));
  for (const uint32_t rank : {2, 5, 6, 7}) job.receives(rank, rank / 4 * 4, on_communicator(7, kBarrierTag));
  EXPECT_EQ(job.blame(), "collective_mismatch 2");
}

TEST(Collectives, AReductionAndABroadcastAreJoined) {
  MadeUpJob job(200);
  job.receives(2, 0, kBarrierTag);
  job.receives(0, 2, kReduceTag);
  job.rest_wait_for(0, kBcastTag);
  EXPECT_EQ(job.blame(), "collective_mismatch 2");
  EXPECT_THAT(job.text(), HasSubstr("199 ranks wait in MPI_Allreduce (or MPI_Reduce and MPI_Bcast) on"));
}

TEST(Collectives, RootsThatDiffer) {
  MadeUpJob both_receive(4);
  both_receive.receives(0, 1, kBcastTag);
  both_receive.rest_wait_for(0, kBcastTag);
  EXPECT_EQ(both_receive.blame(), "root_mismatch 0 1?");

  MadeUpJob sent_elsewhere(8);
  sent_elsewhere.receives(2, 4, kReduceTag);
  sent_elsewhere.has_sent(4, 0, kReduceTag);
  sent_elsewhere.rest_wait_for(2);
  EXPECT_EQ(sent_elsewhere.blame(), "root_mismatch 2 4?");
}

TEST(NearMiss, OfTagCommunicatorSourceAndDestination) {
  const auto blame_after = [](uint32_t sender, uint32_t receiver, uint64_t tag) {
    MadeUpJob job(8);
    job.receives(5, 2, 7);
    job.has_sent(sender, receiver, tag);
    job.rest_wait_for(5);
    return job.blame();
  };
  EXPECT_EQ(blame_after(2, 5, 8), "tag_mismatch 2 5");
  EXPECT_EQ(blame_after(2, 5, 8 | kSynchronousBit), "tag_mismatch 2 5");
  EXPECT_EQ(blame_after(2, 5, on_communicator(3, 7)), "wrong_communicator 2 5");
  EXPECT_EQ(blame_after(3, 5, 7), "wrong_source 3 5?");
  EXPECT_EQ(blame_after(2, 4, 7), "wrong_destination 2 5?");
  EXPECT_EQ(blame_after(3, 5, 8), "unmatched_receive 2 5");
  EXPECT_EQ(blame_after(2, 5, kBarrierTag), "unmatched_receive 2 5");
}

TEST(NearMiss, ALoopOverSourcesIsNone) {
  MadeUpJob job(8);
  job.receives(0, 3, 7);
  for (const uint32_t rank : {4, 5, 6, 7}) job.has_sent(rank, 0, 7);
  job.rest_wait_for(0);
  EXPECT_EQ(job.blame(), "unmatched_receive 0 3");
}

TEST(NearMiss, AVictimsStrayMessageIsNone) {
  MadeUpJob job(8);
  job.receives(3, 2, 1);
  job.receives(4, 3, 1);
  job.has_sent(3, 4, 2);
  job.rest_wait_for(4);
  EXPECT_EQ(job.blame(), "unmatched_receive 2 3");
}

TEST(NearMiss, ExplainsTheCycleThatItCauses) {
  MadeUpJob job(2);
  job.sends(0, 1, 8);
  job.receives(1, 0, 7);
  EXPECT_EQ(job.blame(), "tag_mismatch 0 1");
}

TEST(NearMiss, OutlivesItsSender) {
  MadeUpJob job(2);
  job.has_sent(0, 1, 8);
  job.receives(1, 0, 7);
  EXPECT_EQ(job.blame(), "tag_mismatch 0 1");
  job.is(0, State::kGone);
  EXPECT_EQ(job.blame(), "tag_mismatch 0 1");
}

TEST(NearMiss, IsOnlyAHintWhileTheSenderComputes) {
  MadeUpJob job(2);
  job.has_sent(0, 1, 8);
  job.receives(1, 0, 7);
  job.computes(0);
  EXPECT_EQ(job.blame(), "computing 0?");
  EXPECT_THAT(job.text(), HasSubstr("has sent it tag 8"));
}

TEST(NearMiss, OfAProbeThatIsStillRepeated) {
  MadeUpJob job(4);
  job.endpoint(1).missed_peeks = {job.receives(1, 0, 7)};
  job.endpoint(1).posted_receives.clear();
  job.has_sent(0, 1, 8);
  job.rest_wait_for(1);
  EXPECT_EQ(job.blame(), "tag_mismatch 0 1");
  job.endpoint(1).missed_peeks[0].latest_age_s = 60;
  EXPECT_EQ(job.blame(), "idle 1?");
}

TEST(Cycle, OfReceivesIsListedInOrder) {
  MadeUpJob job(8);
  job.receives(1, 6, 7);
  job.receives(6, 4, 7);
  job.receives(4, 1, 7);
  job.receives(0, 1, 9);
  job.rest_wait_for(0);
  EXPECT_EQ(job.blame(), "cycle 1 4 6");
  EXPECT_THAT(job.text(),
              HasSubstr("cycle:\n"
                        "  rank 1 (n0, pid 101) waits to receive tag 7 from rank 6 on MPI_COMM_WORLD\n"
                        "  rank 6 (n1, pid 106) waits to receive tag 7 from rank 4 on MPI_COMM_WORLD\n"));
}

TEST(Cycle, OfLargeAndSynchronousSends) {
  MadeUpJob job(2);
  job.sends(0, 1, 7);
  job.has_sent(1, 0, 7 | kSynchronousBit);
  job.receives(1, 0, 7 | kAcknowledgementBit).ignore = 0;
  EXPECT_EQ(job.blame(), "send_cycle 0 1");
  EXPECT_THAT(job.text(), HasSubstr("in a synchronous send of tag 7 to rank 0"));
}

TEST(Cycle, IsFoundWhileOtherRanksMove) {
  MadeUpJob job(4);
  job.receives(0, 1, 7);
  job.receives(1, 0, 7);
  job.moving = {2, 3};
  EXPECT_EQ(job.blame(), "cycle 0 1");
}

TEST(Cycle, BehindAReceiveThatWasPostedAheadIsOnlyLikely) {
  MadeUpJob job(3);
  job.receives(0, kAnySource, 99);
  job.age_s = 100;
  job.receives(0, 1, 7);
  job.receives(1, 0, 7);
  job.computes(2);
  EXPECT_EQ(job.blame(0.5), "");
  EXPECT_EQ(job.blame(), "cycle 0 1?");
}

TEST(Cycle, IsFoundThoughARankSeldomGetsAProcessor) {
  MadeUpJob job(2);
  job.receives(0, 1, 7);
  job.receives(1, 0, 7);
  job.endpoint(1).last_poll_age_s = 0.8;
  EXPECT_EQ(job.blame(), "cycle 0 1");
  job.loads[1] = 1;
  EXPECT_EQ(job.blame(), "computing 1?");
}

TEST(Cycle, OfOneRank) {
  MadeUpJob job(1);
  job.receives(0, 0, 7);
  EXPECT_THAT(job.text(), HasSubstr("waits for itself"));
}

TEST(AnySource, WaitsForWhoeverCanStillSend) {
  MadeUpJob job(8);
  job.receives(0, kAnySource, 7);
  for (uint32_t rank = 1; rank < 7; ++rank) job.receives(rank, 0, 1);
  job.computes(7);
  EXPECT_EQ(job.blame(), "computing 7?");
  job.endpoint(7).last_poll_age_s = 0;
  job.rest_wait_for(0);
  EXPECT_EQ(job.blame(), "unmatched_receive 0?");
}

TEST(AbsentRank, IsNamedWithWhatBecameOfIt) {
  for (const auto& [state, blame] : {std::pair(State::kStopped, "stopped 5"),
                                     {State::kSilent, "stopped 5?"},
                                     {State::kGone, "gone 5"},
                                     {State::kUnreachable, "unreachable 5"},
                                     {State::kDenied, "unknown?"}}) {
    MadeUpJob job(8);
    job.is(5, state);
    job.rest_wait_for(5);
    EXPECT_EQ(job.blame(), blame);
  }
}

TEST(AbsentRank, ThatPeersLostHasTheirCause) {
  MadeUpJob job(2);
  job.is(1, State::kGone);
  job.rest_wait_for(1);
  job.endpoint(0).former_peers.push_back({.address = job.address_of(1), .lost = true, .cause = "it hung up"});
  EXPECT_THAT(job.text(), HasSubstr("A peer lost it: it hung up."));
}

TEST(AbsentRank, ThatNobodyHasFoundMayStillSend) {
  MadeUpJob job(2);
  job.survey.ranks = 3;
  job.receives(0, kAnySource, 7);
  job.rest_wait_for(0);
  EXPECT_EQ(job.explain().verdict, Verdict::kWaiting);
  EXPECT_THAT(job.text(), HasSubstr("rank 2, which could not be asked"));
}

TEST(AbsentRank, ThatOnlyACutOffHostKnowsIsCountedWithIt) {
  MadeUpJob job(4);
  job.survey.ranks = 8;
  job.is(3, State::kUnreachable);
  job.rest_wait_for(3);
  EXPECT_THAT(job.text(), HasSubstr("knows ranks 4-7, which are probably cut off too"));
  EXPECT_THAT(job.text(), Not(HasSubstr("Besides")));
}

TEST(SlowRank, ComputesSleepsOrFinalizes) {
  MadeUpJob job(8);
  job.rest_wait_for(5);
  EXPECT_EQ(job.blame(), "idle 5?");
  job.computes(5);
  EXPECT_EQ(job.blame(), "computing 5?");
  EXPECT_EQ(job.explain().verdict, Verdict::kWaiting);
  job.loads.clear();
  EXPECT_EQ(job.blame(), "sleeping 5?");
}

TEST(Network, BytesThatDoNotArriveAreNoDeadlock) {
  MadeUpJob job(2);
  job.receives(0, 1, 7);
  job.receives(1, 0, 7);
  job.endpoint(0).peers = {{.address = job.address_of(1), .transport = "tcp", .bytes_sent = 200}};
  job.endpoint(1).peers = {{.address = job.address_of(0), .transport = "tcp", .bytes_received = 100}};
  EXPECT_EQ(job.blame(), "network 0 1");
  job.endpoint(1).peers[0].bytes_received = 200;
  EXPECT_EQ(job.blame(), "cycle 0 1");
}

TEST(Healthy, ARankThatComputesIsGivenTime) {
  MadeUpJob job(8);
  job.computes(5);
  job.rest_wait_for(5);
  EXPECT_EQ(job.blame(0.5), "");
  EXPECT_TRUE(job.explain(0.5).premature);
}

TEST(Healthy, AYoungCycleIsGivenTime) {
  MadeUpJob job(2);
  job.age_s = 0.6;
  job.receives(0, 1, 7);
  job.receives(1, 0, 7);
  EXPECT_EQ(job.blame(0.5), "");
  EXPECT_TRUE(job.explain(0.5).premature);
}

TEST(Healthy, WaitingForARankThatMovesIsNoHang) {
  MadeUpJob job(8);
  job.rest_wait_for(5);
  job.moving = {5};
  EXPECT_EQ(job.explain().verdict, Verdict::kRunning);
  EXPECT_FALSE(job.explain(0.5).premature);
}

TEST(Healthy, ReceivesThatWerePostedAheadMakeNoCycle) {
  MadeUpJob job(3);
  job.receives(0, 1, 7);
  job.receives(1, 0, 7);
  job.receives(1, 2, 7);
  job.moving = {2};
  EXPECT_EQ(job.blame(), "");

  MadeUpJob overlapping(2);
  for (const uint32_t rank : {0, 1}) {
    overlapping.receives(rank, 1 - rank, 7);
    overlapping.computes(rank);
  }
  EXPECT_EQ(overlapping.explain().verdict, Verdict::kRunning);
}

TEST(Healthy, AThreadMayComputeWhileAnotherWaits) {
  MadeUpJob job(2);
  job.receives(0, 1, 7);
  job.receives(1, 0, 7);
  job.loads = {{0, 4}, {1, 4}};
  EXPECT_EQ(job.explain().verdict, Verdict::kRunning);
}

TEST(Healthy, RanksThatHaveFinishedAreNotMissed) {
  MadeUpJob job(4);
  job.is(3, State::kGone);
  job.computes(0);
  job.moving = {1, 2};
  EXPECT_EQ(job.explain().verdict, Verdict::kRunning);
}

TEST(Healthy, OneLateAnswerIsNoFault) {
  MadeUpJob job(4);
  job.rest_wait_for(3);
  const Survey before = job.survey;
  job.is(3, State::kSilent);
  EXPECT_EQ(Explanation(before, job.survey, 3, 3).verdict, Verdict::kRunning);
}

TEST(WithoutMpi, TagsStayRawAndAnIdleServerIsNotHung) {
  MadeUpJob job(2, "");
  job.ignore = 0;
  job.survey.ranks.reset();
  for (Member& member : job.survey.members) member.rank = member.snapshot->rank = std::nullopt;
  job.receives(0, kAnySource, 0xa);
  job.receives(1, kAnySource, 0xa);
  EXPECT_EQ(job.blame(), "");
  job.has_sent(1, 0, 0xb);
  EXPECT_THAT(job.text(),
              HasSubstr("process 100 (n0, fi_sockaddr_in://10.0.0.1:1000), which waits to receive tag 0xa"));
}

TEST(Text, CannotSteerTheTerminal) {
  MadeUpJob job(2);
  job.is(1, State::kGone);
  job.survey.members[1].host = "\x1b[2J\x9b\n";
  job.rest_wait_for(1);
  job.endpoint(0).former_peers.push_back({.address = job.address_of(1), .lost = true, .cause = "\x1b]0;"});
  EXPECT_THAT(job.text(), HasSubstr(R"(\x1b[2J\x9b\x0a)"));
  EXPECT_THAT(job.text(), Not(HasSubstr("\x1b")));
}

TEST(Text, FoldsFindingsOfOneCause) {
  MadeUpJob job(200);
  for (uint32_t rank = 0; rank < 200; ++rank) job.sends(rank, rank ^ 1, 7);
  EXPECT_EQ(job.explain().findings.size(), 100U);
  EXPECT_THAT(job.text(), HasSubstr("The same goes for ranks 2-199 (n0, n1)."));
}

TEST(Text, FitsAScreenWhateverTheRanksDo) {
  constexpr std::array<uint64_t, 7> kTags{7,          8,         on_communicator(3, 7), kBarrierTag,
                                          kReduceTag, kBcastTag, kAllreduceTag};
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const uint32_t ranks = 1 + random() % (round % 10 == 0 ? 60 : 6);
    MadeUpJob job(ranks);
    for (uint32_t rank = 0; rank < ranks; ++rank) {
      for (size_t operations = 1 + random() % 2; operations != 0; --operations) {
        const uint32_t peer = random() % ranks;
        const uint64_t tag = kTags[random() % kTags.size()];
        const size_t choice = random() % 10;
        choice < 2 ? job.sends(rank, peer, tag)
                   : void(job.receives(rank, choice == 2 ? kAnySource : peer, tag));
      }
    }
    if (round % 5 == 0) job.is(random() % ranks, static_cast<State>(1 + random() % 5));
    const std::string text = job.text();
    ASSERT_LE(std::ranges::count(text, '\n'), 24) << text;
    ASSERT_TRUE(round % 5 == 0 || !job.explain().findings.empty()) << text;
  }
}

}  // namespace
}  // namespace weft::tools::why
