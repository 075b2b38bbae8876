// `weft run --report`, on jobs that are made up.
#include "weft/report/report.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "weft/report/page.h"
#include "weft/report/stragglers.h"
#include "weft/report/summary.h"
#include "weft/report/trace.h"
#include "weft/report/units.h"

namespace weft::tools {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Runs for ten seconds, with four ranks on a host.
class ReportedJob {
 public:
  static constexpr double kStart = 1e9;

  explicit ReportedJob(uint32_t size, const std::string& name = "job") {
    for (uint32_t rank = 0; rank < size; ++rank) {
      ranks.push_back({.pid = static_cast<pid_t>(100 + rank),
                       .program = "solver",
                       .host = fmt::format("n{}", rank / 4),
                       .rank = rank,
                       .ranks = size,
                       .job = name,
                       .event = "closed",
                       .uptime_s = 10,
                       .started_at = kStart,
                       .endpoints = {{.address = fmt::format("address{}", rank)}}});
    }
    for (uint32_t rank = 0; rank < size; ++rank) send(rank, (rank + 1) % size);
  }

  Snapshot::Endpoint& endpoint(uint32_t rank) { return ranks[rank].endpoints[0]; }

  // Ten messages of 1 KiB.
  void send(uint32_t from, uint32_t to) {
    const std::string transport = ranks[from].host == ranks[to].host ? "shm" : "tcp";
    endpoint(from).sent.push_back({endpoint(to).address, 10, 10240});
    endpoint(from).sizes.push_back({1024, 10});
    endpoint(from).peers.push_back(
        {.address = endpoint(to).address, .transport = transport, .bytes_sent = 11000});
    endpoint(to).former_peers.push_back(
        {.address = endpoint(from).address, .transport = transport, .bytes_received = 11000});
  }

  // In many short waits.
  void wait(uint32_t waiter, uint32_t peer, double seconds) {
    endpoint(waiter).waited.push_back({.peer = endpoint(peer).address, .seconds = seconds});
  }

  void wait_once(uint32_t waiter, uint32_t peer, double start, double seconds) {
    wait(waiter, peer, seconds);
    endpoint(waiter).waits.push_back({endpoint(peer).address, kStart + start, seconds});
  }

  // Each waits for the one before it.
  void hand_on_delay(uint32_t from, double seconds) {
    const auto size = static_cast<uint32_t>(ranks.size());
    for (uint32_t step = 1; step < size; ++step)
      wait((from + step) % size, (from + step - 1) % size, seconds);
  }

  // A rank whose `event` is empty was killed.
  [[nodiscard]] std::vector<EndpointEvent> events() const {
    std::vector<EndpointEvent> all;
    for (const Snapshot& last : ranks) {
      Snapshot first = last;
      first.event = "opened";
      first.uptime_s = 0;
      first.endpoints = {{.address = last.endpoints[0].address}};
      const double error = last.host == "n1" ? second_hosts_clock_error : 0;
      all.push_back({first, last.started_at - error});
      if (!last.event.empty()) all.push_back({last, last.started_at + last.uptime_s - error});
    }
    return all;
  }

  [[nodiscard]] Report report() const { return compile_report(events()); }
  [[nodiscard]] std::string summary() const { return summarise(report()); }
  [[nodiscard]] std::vector<size_t> stragglers() const {
    return find_stragglers(report().jobs.at(0)).processes;
  }

  std::vector<Snapshot> ranks;
  double second_hosts_clock_error = 0;
};

TEST(Report, AddsUpAllHosts) {
  ReportedJob job(8);
  job.endpoint(5).unexpected_total = 6;
  job.endpoint(6).unexpected_total = 2;
  job.endpoint(3).peers[0].resumed = job.endpoint(4).former_peers[0].resumed = 3;
  job.wait(1, 0, 0.25);
  const std::string summary = job.summary();
  for (const char* line :
       {"shm +8 +66000 +66000\n", "tcp +4 +22000 +22000\n", "solver: 8 ranks on 2 hosts, 10 s\n",
        "messages +80, with 80 KiB\n", "sizes +100% up to 4 KiB\n",
        "unexpected +8 .10%. came before their receive, 75% of them at rank 5\n",
        "shm for 6 pairs within a host, tcp for 2 pairs between hosts\n",
        "resumed +3 connections, all between rank 3 and rank 4\n",
        " 1 +n0 +10 +10 KiB +0 +250 ms +2% +rank 0\n"}) {
    EXPECT_THAT(summary, ContainsRegex(line));
  }
}

TEST(Report, FollowsAChainOfWaitingToItsEnd) {
  ReportedJob job(8);
  job.hand_on_delay(5, 1.7);
  // The root of a reduction is waited for most, and is innocent.
  for (uint32_t rank = 1; rank < 8; ++rank) job.wait(rank, 0, 0.5);
  job.wait(0, 4, 0.5);
  EXPECT_THAT(job.summary(), HasSubstr("The others wait for rank 5 (n1, pid 105).\n"
                                       "  It waited 5% of the time, and the others 22%.\n"
                                       "  The delay spreads through rank 6."));
}

TEST(Report, NamesASlowHost) {
  ReportedJob job(12);
  for (const uint32_t rank : {0, 1, 2, 3, 8, 9, 10, 11}) job.wait(rank, 4 + rank % 4, 2);
  EXPECT_THAT(job.summary(), HasSubstr("The others wait for ranks 4-7 (n1)."));
}

TEST(Report, NamesOneOfTwo) {
  ReportedJob job(2);
  job.wait(0, 1, 1.7);
  EXPECT_THAT(job.stragglers(), ElementsAre(1));
}

TEST(Report, NamesNobodyInABalancedJob) {
  ReportedJob job(8);
  for (uint32_t rank = 0; rank < 8; ++rank) job.wait(rank, (rank + 1) % 8, 3 + 0.1 * rank);
  EXPECT_THAT(job.summary(), HasSubstr("No rank stands out: each waited 30% to 37% of the time."));
}

TEST(Report, NeedsALargerDifferenceWhereAllWaitMuch) {
  ReportedJob job(4);
  job.hand_on_delay(2, 0.7);
  EXPECT_THAT(job.stragglers(), ElementsAre(2));
  for (uint32_t rank = 0; rank < 4; ++rank) job.wait(rank, (rank + 1) % 4, 3.5);
  EXPECT_THAT(job.stragglers(), IsEmpty());
}

TEST(Report, NamesNobodyWhereWaitingRisesEvenly) {
  ReportedJob job(40);
  for (uint32_t rank = 1; rank < 40; ++rank) job.wait(rank, rank - 1, 0.1 * rank);
  EXPECT_THAT(job.stragglers(), IsEmpty());
}

TEST(Report, DoesNotBlameAWorkerForItsManagersWaiting) {
  ReportedJob job(8);
  job.wait(0, 1, 9);
  EXPECT_THAT(job.stragglers(), IsEmpty());
}

TEST(Report, DoesNotBlameARankThatNobodyWaitsFor) {
  ReportedJob job(4);
  for (uint32_t rank = 0; rank < 3; ++rank) job.wait(rank, (rank + 1) % 3, 3);
  EXPECT_THAT(job.stragglers(), IsEmpty());
  job.wait(3, 0, 0.3);
  EXPECT_THAT(job.stragglers(), IsEmpty());
}

TEST(Report, ALateStartIsNotSlowness) {
  ReportedJob job(4);
  job.ranks[3].started_at += 4;
  job.ranks[3].uptime_s -= 4;
  job.wait_once(0, 3, 0.1, 4);
  job.wait_once(1, 0, 0.1, 4);
  job.wait_once(2, 0, 0.1, 4);
  EXPECT_THAT(job.stragglers(), IsEmpty());
  EXPECT_THAT(job.summary(), HasSubstr("Not counted: a wait of up to 4 s at start-up, for rank 3."));
  job.hand_on_delay(1, 1);
  EXPECT_THAT(job.stragglers(), ElementsAre(1));
}

TEST(Report, ReadingTheInputIsStartUpButALaterPauseIsNot) {
  for (const double start : {0.1, 5.0}) {
    ReportedJob job(4);
    for (uint32_t rank = 1; rank < 4; ++rank) job.wait_once(rank, 0, start, 3);
    EXPECT_EQ(job.stragglers().size(), start < 1 ? 0 : 1);
  }
}

TEST(Report, CorrectsAHostsClock) {
  ReportedJob job(8);
  job.second_hosts_clock_error = 3600;
  for (uint32_t rank = 4; rank < 8; ++rank) job.ranks[rank].started_at += 3600;
  job.wait_once(4, 0, 3600 + 5, 1);
  const JobReport report = job.report().jobs.at(0);
  EXPECT_DOUBLE_EQ(report.seconds, 10);
  EXPECT_DOUBLE_EQ(report.processes[4].waits.at(0).start, 5);
}

TEST(Report, TellsKilledFromBypassed) {
  EXPECT_THAT(summarise(compile_report({})), HasSubstr("bypassed Weft"));

  ReportedJob job(8);
  for (uint32_t rank = 0; rank < 8; ++rank) job.endpoint(rank) = {.address = job.endpoint(rank).address};
  EXPECT_THAT(job.summary(), HasSubstr("sent nothing through them: any traffic bypassed Weft"));
  EXPECT_FALSE(reports_are_due(job.events()));

  job.ranks[2].event = job.ranks[3].event = "";
  job.ranks.pop_back();
  EXPECT_TRUE(reports_are_due(job.events()));
  EXPECT_THAT(job.summary(), HasSubstr("Ranks 2-3 (n0) used Weft and did not report: killed"));
  EXPECT_THAT(job.summary(), HasSubstr("Nothing came from rank 7"));
  EXPECT_THAT(job.summary(), Not(HasSubstr("bypassed")));
}

TEST(Report, DatagramsAreNotTakenForABypass) {
  ReportedJob job(1);
  job.endpoint(0) = {.type = "FI_EP_DGRAM"};
  EXPECT_THAT(job.summary(), HasSubstr("datagram endpoints is not counted"));
  EXPECT_THAT(job.summary(), Not(HasSubstr("bypassed")));
}

TEST(Report, AnEndpointMayCloseUnderAnotherAddress) {
  std::vector<EndpointEvent> events = ReportedJob(2).events();
  events[0].snapshot.endpoints[0].address = "none";
  EXPECT_FALSE(reports_are_due(events));
}

TEST(Report, CountsTakenAtSigtermStandInForAReportAndAreNotAddedToOne) {
  ReportedJob job(4);
  job.hand_on_delay(2, 2);
  job.ranks[1].event = job.ranks[2].event = "";
  std::vector<EndpointEvent> events = job.events();
  for (Snapshot interim : job.ranks) {
    interim.event.clear();
    events.push_back({interim, ReportedJob::kStart + 10});
  }
  const std::string summary = summarise(compile_report(events));
  for (const char* part : {"The others wait for rank 2", "Ranks 1-2 did not finish", " 40, with 40 KiB"})
    EXPECT_THAT(summary, HasSubstr(part));
}

TEST(Report, KeepsTheJobsOfAScriptApartThoughTheirPortsRepeat) {
  ReportedJob first(4, "first");
  ReportedJob second(4, "second");
  second.hand_on_delay(1, 3);
  for (Snapshot& rank : second.ranks) rank.uptime_s = 20;
  std::vector<EndpointEvent> events = first.events();
  std::ranges::move(second.events(), std::back_inserter(events));
  const Report report = compile_report(events);
  ASSERT_EQ(report.jobs.size(), 2);
  EXPECT_THAT(find_stragglers(report.jobs[0]).processes, ElementsAre(1));
  EXPECT_THAT(find_stragglers(report.jobs[1]).processes, IsEmpty());
}

TEST(Report, JoinsProcessesThatTalkAndNamesThemByPidWithoutRanks) {
  ReportedJob job(4);
  job.hand_on_delay(2, 2);
  for (Snapshot& rank : job.ranks) rank.job = std::to_string(*std::exchange(rank.rank, std::nullopt));
  EXPECT_THAT(job.summary(), HasSubstr("4 processes on 1 host"));
  EXPECT_THAT(job.summary(), HasSubstr("The others wait for pid 102 (n0)."));
}

TEST(Report, FitsAScreenAt200Ranks) {
  ReportedJob job(200);
  job.hand_on_delay(137, 1.7);
  for (uint32_t rank = 1; rank < 200; ++rank) job.wait_once(rank, 0, 0, 2);
  const std::string summary = job.summary();
  EXPECT_THAT(summary, HasSubstr("The others wait for rank 137"));
  EXPECT_THAT(summary, ContainsRegex("\n +137 +n34 "));
  const auto lines = split(summary, '\n');
  EXPECT_LE(lines.size(), 24);
  for (const std::string_view line : lines) EXPECT_LE(line.size(), 100) << line;
}

TEST(Report, ThePageShowsEachPairAndLoadsNothing) {
  ReportedJob job(8);
  job.hand_on_delay(2, 1.5);
  const std::string page = render_page(job.report());
  for (const char* part :
       {"The others wait for rank 2", "rank 3 to rank 4: 10 KiB in 10 messages", "rank 3 and rank 4: tcp",
        "rank 3 waited for rank 2: 1.50 s", "up to 1 KiB: 80 messages"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
  for (const char* part : {"<script", "src=", "href=", "url(", "@import", "nan", "inf"})
    EXPECT_THAT(page, Not(HasSubstr(part)));
}

TEST(Report, ALargeJobsMapsShowBlocksOfRanks) {
  EXPECT_THAT(render_page(ReportedJob(600).report()), HasSubstr("ranks 0-2 to ranks 3-5: 10 KiB"));
}

TEST(Report, TheTraceHasNoOverlappingWaits) {
  ReportedJob job(2);
  job.wait_once(0, 1, 3, 1);
  job.wait_once(0, 1, 2, 1.25);
  const std::string trace = render_trace(job.report());
  EXPECT_THAT(trace,
              HasSubstr(R"("name":"waits for rank 1","pid":1,"tid":1001,"ts":2000000,"dur":1250000})"));
  EXPECT_THAT(trace, HasSubstr(R"("name":"waits for rank 1","pid":1,"tid":1001,"ts":3250000,"dur":750000})"));
}

TEST(Report, NamesStayText) {
  const std::string name = "<b>\"x\n\\</script>\x1b[2J\xff";
  ReportedJob job(2);
  job.hand_on_delay(1, 2);
  for (Snapshot& rank : job.ranks) {
    rank.program = rank.host = rank.job = name;
    rank.endpoints[0].peers[0].transport = name;
  }
  const Report report = job.report();
  const std::string page = render_page(report);
  for (const std::string& text : {summarise(report), page, render_trace(report)}) {
    EXPECT_TRUE(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
    EXPECT_THAT(text, Not(HasSubstr("x\n")));
  }
  EXPECT_THAT(page, HasSubstr(R"(&#60;b&#62;&#34;x\x0a\&#60;/script&#62;\x1b[2J\xff)"));
  EXPECT_THAT(page, Not(ContainsRegex("<b>|</script")));
  EXPECT_THAT(render_trace(report), HasSubstr(R"(<b>\"x\\x0a\\</script>\\x1b[2J\\xff)"));
}

TEST(Report, Units) {
  EXPECT_EQ(show_bytes(1023), "1023 B");
  EXPECT_EQ(show_bytes(1536), "1.50 KiB");
  EXPECT_EQ(show_count(9999), "9999");
  EXPECT_EQ(show_count(12'345'678), "12.3 M");
  EXPECT_EQ(show_seconds(0.0125), "12.5 ms");
  EXPECT_EQ(show_seconds(4000), "4000 s");
  EXPECT_EQ(show_share(1, 1000), "<1%");
  EXPECT_EQ(show_share(1, 0), "0%");
}

}  // namespace
}  // namespace weft::tools
