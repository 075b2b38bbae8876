#include "check/check.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "check/runner/agent.h"
#include "check/runner/console.h"
#include "check/runner/report.h"
#include "check/runner/selection.h"
#include "check/runner/trial.h"

namespace weft::check {
namespace {

constexpr int kAllWell = 0;
constexpr int kCaseFailed = 1;
constexpr int kCouldNotRun = 2;
constexpr std::chrono::seconds kGreetingLimit{30};

void complain(std::string_view sentence) { fmt::print(stderr, "weft check: {}\n", sentence); }

// Opened before the run, so that a bad path does not cost its results.
class ReportFile {
 public:
  explicit ReportFile(std::string path) : path_(std::move(path)) {
    if (path_.empty()) return;
    file_.reset(std::fopen(path_.c_str(), "we"));
    if (!file_) refuse();
  }

  void write(const std::string& text) const {
    if (file_ && (std::fputs(text.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0)) refuse();
  }

 private:
  [[noreturn]] void refuse() const {
    const int error = errno;
    throw std::system_error(error, std::generic_category(), "cannot write " + path_);
  }

  std::string path_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
};

// This host's agent, and the server's if there is one.
class Hosts {
 public:
  Hosts(const std::vector<Case>& cases, const Options& options) {
    greet(start_local_agent(cases, options), "this host");
    if (options.server.empty()) return;
    greet(Channel::dial(options.server, options.port, std::chrono::duration<double>(options.time_limit)),
          fmt::format("{} port {}", options.server, options.port));
  }
  Hosts(const Hosts&) = delete;
  Hosts& operator=(const Hosts&) = delete;
  ~Hosts() {
    hosts_.clear();
    waitpid(local_agent_, nullptr, 0);
  }

  [[nodiscard]] const std::vector<Host>& all() const { return hosts_; }

 private:
  Channel start_local_agent(const std::vector<Case>& cases, const Options& options) {
    auto [ours, theirs] = Channel::pair();
    local_agent_ = fork_dependent();
    if (local_agent_ != 0) return std::move(ours);
    close(ours.fd());
    try {
      serve(theirs, cases, options);
    } catch (const std::exception& error) {
      complain(error.what());
    }
    _exit(EXIT_SUCCESS);
  }

  void greet(Channel agent, const std::string& place) {
    const std::optional<Note> hello = agent.ready(kGreetingLimit) ? agent.receive() : std::nullopt;
    if (!hello || hello->fields.size() != 2 || hello->fields[0] != kProtocol) {
      throw std::runtime_error(fmt::format("what answers at {} is not this version of weft check", place));
    }
    hosts_.push_back({std::move(agent), hello->fields[1]});
  }

  pid_t local_agent_ = 0;
  std::vector<Host> hosts_;
};

// Leaves the last round's results in `results`, also when it throws. Returns the number of rounds begun.
unsigned run_rounds(const std::vector<Case>& cases, const Options& options, Console& console,
                    std::vector<Result>& results) {
  const Hosts hosts(cases, options);
  for (unsigned round = 1;; ++round) {
    results.clear();
    for (const Case& which : cases) {
      console.starting(which.name, results.size(), cases.size(), round);
      results.push_back(run_case(which, hosts.all(), options));
      results.back().round = round;
      console.finished(results.back());
      if (options.repeat != 1 && results.back().outcome == Outcome::kFailed) return round;
    }
    if (round == options.repeat || count(results, Outcome::kPassed) == 0) return round;
  }
}

int run_selection(const Selection& selection, const Options& options) {
  if (selection.cases.empty()) throw std::runtime_error("every selected case is excluded");
  const ReportFile yaml(options.yaml_path);
  const ReportFile junit(options.junit_path);
  Console console(options.verbose);
  std::vector<Result> results;
  unsigned rounds = 0;
  std::string trouble;
  try {
    rounds = run_rounds(selection.cases, options, console, results);
  } catch (const std::exception& error) {
    trouble = error.what();
  }
  if (trouble.empty() && count(results, Outcome::kSkipped) == results.size()) {
    trouble = "every case was skipped; the first because " + results.front().reason;
  }

  for (const std::string& name : selection.excluded) results.push_back({name, Outcome::kExcluded});
  if (rounds > 0) console.summarise(results, rounds);
  yaml.write(to_yaml(options.provider, results));
  junit.write(to_junit(options.provider, results));
  if (!trouble.empty()) throw std::runtime_error(trouble);
  return count(results, Outcome::kFailed) == 0 ? kAllWell : kCaseFailed;
}

int listen_for_client(const std::vector<Case>& cases, const Options& options) {
  if (!options.server.empty()) throw std::runtime_error("a host either listens or names a server, not both");
  if (!options.yaml_path.empty() || !options.junit_path.empty()) {
    throw std::runtime_error("the client writes the results of both hosts; ask for them there");
  }
  fmt::print("waiting for a client on port {}\n", options.port);
  static_cast<void>(std::fflush(stdout));
  if (!serve(Channel::accept_one(options.address, options.port), cases, options)) {
    throw std::runtime_error("the client left without asking for a case");
  }
  fmt::print("the client has finished, and has the results\n");
  return kAllWell;
}

}  // namespace

int run(const Options& options) try {
  if (!(options.time_limit > 0)) throw std::runtime_error("the time limit must be more than 0 seconds");
  const std::vector<Case> cases = Scenario::all_cases();
  if (options.listen) return listen_for_client(cases, options);

  const Selection selection = select_cases(cases, options);
  for (const std::string& pattern : selection.idle_exclusions) {
    complain(fmt::format("the exclusion '{}' matches no case", as_text(pattern)));
  }
  if (!options.list) return run_selection(selection, options);
  for (const Case& which : selection.cases) fmt::print("{}\n", which.name);
  return kAllWell;
} catch (const std::exception& error) {
  complain(error.what());
  return kCouldNotRun;
}

}  // namespace weft::check
