// The runner of `weft check`, tried on scenarios that pass, fail, hang and crash on purpose.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "check/check.h"
#include "check/fixture/buffer.h"
#include "check/fixture/expect.h"
#include "check/runner/agent.h"
#include "check/runner/report.h"
#include "check/runner/selection.h"
#include "client/control/control_socket.h"
#include "client/process/child.h"

namespace weft::check {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string scratch_path(const std::string& name) {
  static const std::string kPrefix = fmt::format("{}weft-check-{}-", testing::TempDir(), getpid());
  return kPrefix + name;
}

std::string content_of(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

SCENARIO(good, shares, .sides = {1, 3}) {
  const std::vector<int> ranks = share(rank());
  CHECK_EQ(ranks.size(), side_count());
  for (int i = 0; i < side_count(); ++i) CHECK_EQ(ranks[i], i);
  fmt::print("side {} uses {}\n", rank(), assignment().provider);
}

SCENARIO(good, outlives_a_side) {
  if (rank() == 1) vanish();
  meet();
}

SCENARIO(absent, feature) {
  if (rank() == 1) skip("no such feature");
  meet();
}

SCENARIO(bad, assertion) {
  if (rank() == 1) CHECK_EQ(rank(), 5);
  meet();
}

SCENARIO(bad, data, .sides = {1}) {
  std::string bytes(40'000, 0);
  const Buffer buffer{bytes.data(), bytes.size()};
  buffer.fill(1);
  buffer.slice(30'000, 1).blank();
  buffer.expect(1);
}

SCENARIO(bad, crash) {
  if (rank() == 0) raise(SIGKILL);
  meet();
}

SCENARIO(bad, hang) {
  while (rank() == 1) pause();
  until([] { return false; }, "a miracle");
}

SCENARIO(bad, noise, .sides = {1}) {
  fmt::print("{}\n", std::string(400'000, '.'));
  fmt::print("  a<b & \"c\": \x1b[1m\xff{}\n", '\0');
  fail("noisy");
}

SCENARIO(bad, third_time, .sides = {1}) {
  std::ofstream(scratch_path("rounds"), std::ios::app) << 'x';
  CHECK(content_of(scratch_path("rounds")).size() < 3);
}

class Runner : public testing::Test {
 protected:
  ~Runner() override {
    for (const char* name : {"yaml", "junit", "rounds", "excluded"}) unlink(scratch_path(name).c_str());
  }

  int run_only(std::vector<std::string> filters) {
    options_.filters = std::move(filters);
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    const int status = run(options_);
    printed_ = testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr();
    return status;
  }

  // A bound socket that does not listen keeps others off the port and lets the server have it.
  void reserve_port() {
    const int on = 1;
    setsockopt(reservation_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ASSERT_EQ(bind(reservation_.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    ASSERT_EQ(getsockname(reservation_.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
    options_.server = "127.0.0.1";
    options_.port = ntohs(address.sin_port);
  }

  [[nodiscard]] std::string yaml() const { return content_of(options_.yaml_path); }
  [[nodiscard]] std::string junit() const { return content_of(options_.junit_path); }

  Options options_{
      .provider = "mock", .yaml_path = scratch_path("yaml"), .junit_path = scratch_path("junit")};
  std::string printed_;
  tools::InheritedFd reservation_{socket(AF_INET, SOCK_STREAM, 0)};
};

TEST_F(Runner, PassesAndReportsEachSide) {
  EXPECT_EQ(run_only({"good"}), 0) << printed_;
  EXPECT_THAT(printed_, HasSubstr("3 passed, 0 failed, 0 skipped, 0 excluded"));
  EXPECT_THAT(yaml(), HasSubstr("      - command: \"weft check\"\n        ending: \"exit status 0\"\n"
                                "        output: |2+\n          side 2 uses mock\n"));
  EXPECT_THAT(junit(), AllOf(HasSubstr("tests=\"3\" failures=\"0\""), HasSubstr("side 2 uses mock")));
}

TEST_F(Runner, NamesTheCauseOfEachFailureAndGoesOn) {
  EXPECT_EQ(run_only({"bad/assertion", "bad/crash", "bad/data", "good"}), 1);
  EXPECT_THAT(printed_, HasSubstr("bad/assertion: side 1: rank() is 1 (0x1), not 5 (0x5) (runner_test.cpp:"));
  EXPECT_THAT(printed_, HasSubstr("bad/crash: side 0: signal 9"));
  EXPECT_THAT(printed_, HasSubstr("byte 30000 of 40000 is 0xee (untouched)"));
  EXPECT_THAT(printed_, HasSubstr("3 passed, 3 failed"));
}

TEST_F(Runner, SeesACrashIfItWasStartedWithSigchldIgnored) {
  std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(run_only({"bad/crash"}), 1);
  EXPECT_THAT(printed_, HasSubstr("bad/crash: side 0: signal 9"));
}

TEST_F(Runner, SaysWhatAHungCaseWaitsFor) {
  options_.time_limit = 0.05;
  EXPECT_EQ(run_only({"bad/hang"}), 1);
  EXPECT_THAT(printed_,
              AllOf(HasSubstr("not finished after 0.05 s"), HasSubstr("side 0 was waiting for a miracle"),
                    HasSubstr("side 1 was stuck inside a call")));
}

TEST_F(Runner, ASkipFailsOnlyAStrictRun) {
  EXPECT_EQ(run_only({"absent", "good"}), 0);
  EXPECT_THAT(junit(), HasSubstr("<skipped message=\"no such feature\"/>"));
  options_.strict = true;
  EXPECT_EQ(run_only({"absent", "good"}), 1);
}

TEST_F(Runner, ARunThatChecksNothingIsNoSuccess) {
  EXPECT_EQ(run_only({"absent"}), 2);
  EXPECT_THAT(printed_, HasSubstr("every case was skipped"));
  EXPECT_EQ(run_only({"goood"}), 2);
  EXPECT_THAT(printed_, HasSubstr("no case matches 'goood'; did you mean 'good'?"));
  EXPECT_EQ(run_only({"shares"}), 2);
  EXPECT_THAT(printed_, HasSubstr("did you mean '*/shares'?"));
  options_.excludes = {"*"};
  EXPECT_EQ(run_only({"good"}), 2);
}

TEST_F(Runner, RepeatsUntilTheFirstFailure) {
  options_.repeat = 2;
  EXPECT_EQ(run_only({"good/outlives_a_side"}), 0);
  EXPECT_THAT(printed_, HasSubstr("in round 2"));
  options_.repeat = 0;
  EXPECT_EQ(run_only({"bad/third_time"}), 1);
  EXPECT_THAT(yaml(), HasSubstr("round: 3"));
}

TEST_F(Runner, AppliesExcludeFiles) {
  std::ofstream(scratch_path("excluded")) << "\xEF\xBB\xBF"
                                             "bad\r\n\r\nabsent/*\r\nbad/hung\r\n";
  options_.exclude_files = {scratch_path("excluded")};
  options_.list = true;
  EXPECT_EQ(run_only({}), 0);
  EXPECT_EQ(printed_,
            "good/outlives_a_side\ngood/shares/1\ngood/shares/3\n"
            "weft check: the exclusion 'bad/hung' matches no case; did you mean 'bad/hang'?\n");
}

TEST_F(Runner, RefusesBadPathsBeforeRunning) {
  options_.junit_path = scratch_path("missing/results.xml");
  EXPECT_EQ(run_only({"good"}), 2);
  EXPECT_THAT(printed_, AllOf(HasSubstr("cannot write"), Not(HasSubstr("passed"))));
  options_.exclude_files = {scratch_path("missing")};
  EXPECT_EQ(run_only({"good"}), 2);
  EXPECT_THAT(printed_, HasSubstr("cannot read the exclude file"));
}

TEST_F(Runner, KeepsTheEndOfTheOutputAsText) {
  EXPECT_EQ(run_only({"bad/noise"}), 1);
  EXPECT_THAT(yaml(), AllOf(HasSubstr("bytes left out]"),
                            HasSubstr("            a<b & \"c\": \\x1b[1m\\xff\\x00\n")));
  EXPECT_THAT(junit(), HasSubstr("a&lt;b &amp; &quot;c&quot;: \\x1b[1m\\xff\\x00\n"));
}

TEST_F(Runner, DealsSidesOutToClientAndServer) {
  reserve_port();
  const pid_t server = tools::fork_dependent();
  if (server == 0)
    _exit(run({.address = "127.0.0.1", .listen = true, .port = options_.port, .command = "the server"}));
  EXPECT_EQ(run_only({"good/shares/3", "bad/assertion"}), 1);
  EXPECT_THAT(printed_, HasSubstr("1 passed, 1 failed"));
  EXPECT_THAT(junit(), AllOf(HasSubstr("side 1: the server (exit status 0)\nside 1 uses mock"),
                             HasSubstr("side 2: weft check (exit status 0)")));
  int status = -1;
  waitpid(server, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Runner, SaysWhenTheServerIsAbsentOrLost) {
  reserve_port();
  options_.time_limit = 0.01;
  EXPECT_EQ(run_only({"good"}), 2);
  EXPECT_THAT(printed_, HasSubstr("cannot reach 127.0.0.1"));

  const pid_t server = tools::fork_dependent();
  if (server == 0) {
    const NoteSocket client =
        NoteSocket::between_hosts(tools::accept_from(tools::listen_at("127.0.0.1", options_.port, AF_INET)));
    client.send({Note::Kind::kHello, 0, {std::string(kProtocol), "the server"}});
    _exit(client.receive() ? 0 : 1);
  }
  options_.time_limit = 30;
  EXPECT_EQ(run_only({"good/shares"}), 2);
  EXPECT_THAT(printed_, HasSubstr("lost `the server` during good/shares/3"));
  EXPECT_THAT(yaml(), HasSubstr("passed: 1"));
  waitpid(server, nullptr, 0);
}

TEST(ExcludeFile, ReadsTheSameHoweverItWasSaved) {
  using std::string_view_literals::operator""sv;
  for (const std::string_view content : {"a\nb/*\n"sv, "a\r\nb/*"sv, "a\rb/*\r"sv, "a, b/*,\n"sv,
                                         "\xEF\xBB\xBF"
                                         "a\n\n \nb/*\n"sv,
                                         "# why\n  a\t# why\nb/* \n"sv,
                                         "\xFF\xFE"
                                         "a\0\r\0\n\0b\0/\0*\0"sv}) {
    EXPECT_THAT(parse_exclude_file(content), ElementsAre("a", "b/*")) << as_text(content);
  }
}

TEST(Pattern, MatchesWholePartsOfAName) {
  for (const char* pattern : {"tagged", "tagged/", "tagged/peek", "*/peek", "*pee*", " Tagged "}) {
    EXPECT_TRUE(matches(pattern, "tagged/peek")) << pattern;
  }
  for (const char* pattern : {"tag", "peek", "tagged/pee", ""})
    EXPECT_FALSE(matches(pattern, "tagged/peek")) << pattern;
}

TEST(Text, KeepsValidCharactersAndSpellsOutTheRest) {
  EXPECT_EQ(as_text("µs → 𝄞\t\n"), "µs → 𝄞\t\n");
  EXPECT_EQ(as_text("\r\xc0\x80\xed\xa0\x80\xe2\x86"), "\\x0d\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x86");
}

}  // namespace
}  // namespace weft::check
