#include "check/check.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>

#include "check/runner/agent.h"
#include "check/runner/console.h"
#include "check/runner/interruption.h"
#include "check/runner/report.h"
#include "check/runner/selection.h"
#include "check/runner/trial.h"
#include "client/control/control_socket.h"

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
    file_.reset(std::fopen(path_.c_str(), "wb"));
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
  explicit Hosts(const Options& options) {
    greet(local_agent_.start(options), "this host");
    if (options.server.empty()) return;
    const std::chrono::duration<double> patience(options.time_limit);
    greet(NoteSocket::between_hosts(tools::dial(options.server, options.port, AF_UNSPEC, patience)),
          fmt::format("{} port {}", options.server, options.port));
  }

  [[nodiscard]] const std::vector<Host>& all() const { return hosts_; }

 private:
  void greet(NoteSocket agent, const std::string& place) {
    const std::optional<Note> hello = agent.ready(kGreetingLimit) ? agent.receive() : std::nullopt;
    if (!hello || hello->fields.size() != 2 || hello->fields[0] != kProtocol) {
      throw std::runtime_error(fmt::format("what answers at {} is not this version of weft check", place));
    }
    hosts_.push_back({std::move(agent), hello->fields[1]});
  }

  // It ends once its socket, below, has closed.
  LocalAgent local_agent_;
  std::vector<Host> hosts_;
};

struct Round {
  unsigned number = 0;
  std::vector<Result> results;
};

// Leaves the last round in `round`, also when it throws.
void run_rounds(const std::vector<Case>& cases, const Hosts& hosts, const Options& options, Console& console,
                Round& round) {
  do {
    round = {.number = round.number + 1, .results = {}};
    for (const Case& which : cases) {
      console.starting(which.name, round.results.size(), cases.size(), round.number);
      Result& result = round.results.emplace_back(run_case(which, hosts.all(), options));
      result.round = round.number;
      console.finished(result);
      if (options.repeat != 1 && result.outcome == Outcome::kFailed) return;
    }
  } while (round.number != options.repeat && count(round.results, Outcome::kPassed) > 0);
}

int run_selection(const Selection& selection, const Options& options) {
  if (selection.cases.empty()) throw std::runtime_error("every selected case is excluded");
  const ReportFile yaml(options.yaml_path);
  const ReportFile junit(options.junit_path);
  Console console(options.verbose);
  Round last;
  std::string trouble;
  std::optional<Interruption> interruption;
  try {
    const Hosts hosts(options);
    interruption.emplace();
    run_rounds(selection.cases, hosts, options, console, last);
  } catch (const std::exception& error) {
    trouble = Interruption::came() ? "interrupted" : error.what();
  }
  std::vector<Result>& results = last.results;
  if (trouble.empty() && count(results, Outcome::kSkipped) == results.size()) {
    trouble = "every case was skipped; the first because " + results.front().reason;
  }

  for (const std::string& name : selection.excluded) results.push_back({name, Outcome::kExcluded});
  yaml.write(to_yaml(options.provider, results));
  junit.write(to_junit(options.provider, results));
  if (last.number > 0) console.summarise(results, last.number);
  if (trouble.empty()) return count(results, Outcome::kFailed) == 0 ? kAllWell : kCaseFailed;
  complain(trouble);
  return kCouldNotRun;
}

int listen_for_client(const Options& options) {
  if (!options.server.empty()) throw std::runtime_error("a host either listens or names a server, not both");
  if (!options.yaml_path.empty() || !options.junit_path.empty()) {
    throw std::runtime_error("the client writes the results of both hosts; ask for them there");
  }
  const tools::InheritedFd listener = tools::listen_at(options.address, options.port, AF_UNSPEC);
  fmt::print("listening on port {}\n", tools::address_of(listener).port());
  static_cast<void>(std::fflush(stdout));
  if (!serve(NoteSocket::between_hosts(tools::accept_from(listener)), options)) {
    throw std::runtime_error("the client left without asking for a case");
  }
  fmt::print("the client has finished, and has the results\n");
  return kAllWell;
}

}  // namespace

int run(const Options& options) try {
  if (!(options.time_limit > 0)) throw std::runtime_error("the time limit must be more than 0 seconds");
  if (options.listen) {
    options.preflight();
    return listen_for_client(options);
  }

  const std::vector<Case> cases = Scenario::all_cases();
  const Selection selection = select_cases(cases, options);
  for (const std::string& pattern : selection.idle_exclusions) {
    complain(fmt::format("the exclusion '{}' matches no case; did you mean '{}'?", as_text(pattern),
                         nearest_pattern(pattern, cases)));
  }
  if (!options.list) {
    options.preflight();
    return run_selection(selection, options);
  }
  for (const Case& which : selection.cases) fmt::print("{}\n", which.name);
  return kAllWell;
} catch (const std::exception& error) {
  complain(error.what());
  return kCouldNotRun;
}

}  // namespace weft::check
