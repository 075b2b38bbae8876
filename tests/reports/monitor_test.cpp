// `weft top` and `weft metrics`, on surveys that are made up.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "weft/monitor/metrics.h"
#include "weft/monitor/top.h"

namespace weft::tools {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

// Each rank has sent 1 MiB a second, and used half a processor.
Survey survey_at_second(uint64_t second, uint32_t size) {
  Survey survey{.job = "7.0", .ranks = size};
  for (uint32_t rank = 0; rank < size; ++rank) {
    const Snapshot::Endpoint endpoint{.last_poll_age_s = 0,
                                      .peers = {{.transport = "tcp", .bytes_sent = second << 20}},
                                      .posted_receives = {{}, {}},
                                      .posted_receives_left_out = 5};
    const Snapshot snapshot{.job = survey.job,
                            .cpu_s = 0.5 * static_cast<double>(second),
                            .uptime_s = static_cast<double>(second),
                            .endpoints = {endpoint}};
    survey.members.push_back({.rank = rank,
                              .host = "n0",
                              .pid = static_cast<pid_t>(100 + rank),
                              .program = "solver",
                              .snapshot = snapshot});
  }
  return survey;
}

void stop_member(Member& member) {
  member.state = Member::State::kStopped;
  member.snapshot.reset();
}

TEST(Top, ShowsRatesAndStates) {
  const Survey before = survey_at_second(1, 4);
  Survey now = survey_at_second(3, 4);
  now.members[1].snapshot->endpoints[0].last_poll_age_s = 1;
  now.members[2].snapshot->endpoints[0].peers = before.members[2].snapshot->endpoints[0].peers;
  stop_member(now.members[3]);
  const std::string table = render_top(before, now, 24);
  for (const char* line :
       {"solver: 4 ranks on 1 host, sending 2 MiB/s\n", "0 n0 +100 exchanging +50% +1 MiB +0 B +0 +7 +0\n",
        "1 n0 +101 computing ", "2 n0 +102 waiting ", "3 n0 +103 stopped +- "}) {
    EXPECT_THAT(table, ContainsRegex(line));
  }
}

TEST(Top, AFullScreenShowsTheOddRanksFirst) {
  Survey now = survey_at_second(2, 200);
  now.members[150].snapshot->endpoints[0].last_poll_age_s = 1;
  stop_member(now.members[199]);
  const std::string table = render_top(survey_at_second(1, 200), now, 24);
  EXPECT_EQ(std::ranges::count(table, '\n'), 24);
  EXPECT_THAT(table, ContainsRegex("unexp\n +199 [^\n]*\n +150 [^\n]*\n +0 .*and 181 more"));
}

TEST(Metrics, CountersKeepWhatClosedLinksCarried) {
  Survey survey = survey_at_second(1, 3);
  survey.members[1].snapshot->closed_links = {{.transport = "tcp", .bytes_sent = 1}};
  stop_member(survey.members[2]);
  const std::string text = render_metrics(survey.members);
  EXPECT_THAT(text, HasSubstr(R"(# TYPE weft_sent_bytes_total counter
weft_sent_bytes_total{job="7.0",rank="0",pid="100",program="solver",transport="tcp"} 1048576
weft_sent_bytes_total{job="7.0",rank="1",pid="101",program="solver",transport="tcp"} 1048577
)"));
  EXPECT_THAT(text, ContainsRegex(R"(weft_up.job="[^"]*",rank="2",pid="102",program="solver". 0)"));
  EXPECT_THAT(text, HasSubstr("# TYPE weft_processes gauge\nweft_processes 3\n"));
}

TEST(Metrics, NamesStayText) {
  Survey survey = survey_at_second(1, 1);
  survey.members[0].program = "<b>\"x\n\\\x1b\xff";
  EXPECT_THAT(render_metrics(survey.members), HasSubstr(R"(program="<b>\"x\\x0a\\\\x1b\\xff"})"));
  EXPECT_THAT(render_top(survey, survey, 24), HasSubstr(R"(<b>"x\x0a\\x1b\xff: 1 rank)"));
}

}  // namespace
}  // namespace weft::tools
