#include <gtest/gtest.h>

#include "weft/job/rank_ranges.h"
#include "weft/job/roll_call.h"

namespace weft::tools {
namespace {

using State = Member::State;

TEST(RankRanges, FoldRunsAndStrides) {
  EXPECT_EQ(rank_ranges({7, 0, 1, 2, 3, 3}), "0-3, 7");
  EXPECT_EQ(rank_ranges({1, 3, 5, 7}), "1, 3, 5, 7");
  EXPECT_EQ(rank_ranges({1, 3, 5, 7, 9, 20, 21}), "1, 3, ..., 9, 20-21");
  EXPECT_EQ(rank_ranges({0, 2, 3, 9, 11}, 2), "0, 2-3 and 2 more");
  EXPECT_EQ(rank_ranges({}), "");
}

TEST(ParseSnapshot, KeepsEachByteOfAText) {
  const auto snapshot = parse_snapshot(R"({"program": "\u00c3\u00a4\u001b", "rank": 3, "uptime_s": 2,
      "endpoints": [{"posted_receives": [{"from": "any", "tag": "0xfffffffffffffff4"}]}]})");
  ASSERT_TRUE(snapshot);
  EXPECT_EQ(snapshot->program, "\xc3\xa4\x1b");
  EXPECT_EQ(snapshot->rank, 3U);
  EXPECT_EQ(snapshot->uptime_s, 2);
  EXPECT_EQ(snapshot->endpoints.at(0).posted_receives.at(0).tag, 0xfffffffffffffff4);
}

TEST(ParseSnapshot, SurvivesWhatIsNoSnapshot) {
  for (const std::string& text :
       {std::string(), std::string("[]"), std::string("{"), std::string(100'000, '[')})
    EXPECT_FALSE(parse_snapshot(text));
  const auto odd = parse_snapshot(R"({"rank": -1, "pid": "7", "host": 7, "endpoints": [7, {"peers": {}}]})");
  ASSERT_TRUE(odd);
  EXPECT_FALSE(odd->rank);
  EXPECT_EQ(odd->endpoints.size(), 1U);
}

std::string at_port(int port) { return "fi_sockaddr_in://10.0.0.1:" + std::to_string(port); }

Snapshot answer_of(uint32_t rank, uint32_t ranks, int port) {
  return {.pid = static_cast<pid_t>(100 + rank),
          .host = "n0",
          .rank = rank,
          .ranks = ranks,
          .endpoints = {{.address = at_port(port)}}};
}

TEST(RollCall, JoinsTheEndpointsOfOneProcess) {
  RollCall roll;
  roll.add_answer(at_port(1), answer_of(0, 1, 1));
  roll.add_answer(at_port(2), answer_of(0, 1, 2));
  const Survey survey = std::move(roll).finish();
  ASSERT_EQ(survey.members.size(), 1U);
  EXPECT_EQ(survey.members[0].snapshot->endpoints.size(), 2U);
}

TEST(RollCall, NamesAnAbsentRankByItsGreeting) {
  Snapshot snapshot = answer_of(0, 4, 0);
  snapshot.endpoints[0].peers = {
      {.address = at_port(2), .rank = 2, .host = "n1", .pid = 7, .state = "connected"}};
  RollCall roll;
  roll.add_answer(at_port(0), snapshot);
  roll.add_absent(at_port(2), State::kSilent);
  const Member absent = std::move(roll).finish().members.at(1);
  EXPECT_EQ(std::tuple(absent.state, absent.rank, absent.host, absent.pid),
            std::tuple(State::kSilent, 2U, "n1", 7));
}

TEST(RollCall, TrustsAnAddressVectorOnlyIfItIsInTheOrderOfRanks) {
  const auto second_rank = [](uint64_t own_index) {
    RollCall roll;
    roll.add_answer(at_port(0), answer_of(0, 3, 0));
    roll.add_address_vector({{at_port(0), own_index}, {at_port(1), 1 - own_index}, {at_port(2), 2}});
    for (const int port : {1, 2}) roll.add_absent(at_port(port), State::kUnreachable);
    return std::move(roll).finish().members.at(1).rank;
  };
  EXPECT_EQ(second_rank(0), 1U);
  EXPECT_EQ(second_rank(1), std::nullopt);
}

TEST(RollCall, NamesTheOnlyMissingRankByElimination) {
  RollCall roll;
  for (const int rank : {0, 2}) roll.add_answer(at_port(rank), answer_of(rank, 3, rank));
  roll.add_absent(at_port(9), State::kSilent);
  const Member absent = std::move(roll).finish().members.at(1);
  EXPECT_EQ(std::tuple(absent.state, absent.rank, absent.host), std::tuple(State::kSilent, 1U, "n0"));
}

TEST(RollCall, GivesAStoppedProcessOfThisHostItsAddress) {
  RollCall roll;
  roll.add_local({.state = State::kStopped, .rank = 1, .host = "n0", .pid = 101, .local = true}, 101);
  roll.add_answer(at_port(0), answer_of(0, 2, 0));
  roll.add_absent(at_port(1), State::kSilent);
  const Survey survey = std::move(roll).finish();
  ASSERT_EQ(survey.members.size(), 2U);
  EXPECT_EQ(survey.members[1].state, State::kStopped);
  EXPECT_EQ(survey.members[1].addresses, std::vector{at_port(1)});
}

}  // namespace
}  // namespace weft::tools
