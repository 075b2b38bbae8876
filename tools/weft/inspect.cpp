#include "weft/inspect.h"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdlib>

#include "base/failure.h"
#include "base/log/outline.h"
#include "base/text.h"
#include "weft/job/listeners.h"
#include "weft/job/process.h"
#include "weft/job/survey.h"

namespace weft::tools {
namespace {

// For someone who gave the wrong number, which is usually the launcher's.
std::string processes_on_weft(std::span<const LocalListener> listeners) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (const LocalListener& listener : listeners) {
    const std::string name =
        fmt::format("{} ({})", listener.pid, printable(HostProcess(listener.pid).program()));
    names.push_back(names.size() < kMostNamed ? name : "...");
  }
  return names.empty() ? "" : "\n  these are on Weft: " + join_distinct(names);
}

// A snapshot begins with the pid that its process knows, which is of no use outside its container.
std::string with_our_pid(std::string snapshot, const LocalListener& listener, bool json) {
  if (listener.pid == listener.owner.pid) return snapshot;
  const std::string_view name = json ? "\"pid\"" : "pid";
  const size_t start = snapshot.find(name);
  if (start == std::string::npos) return snapshot;
  return snapshot.replace(start, name.size(),
                          json ? fmt::format("\"pid\": {},\n  \"pid_in_namespace\"", listener.pid)
                               : fmt::format("pid: {}\npid_in_namespace", listener.pid));
}

void inspect_process(pid_t id, bool json, Clock::duration time_limit) {
  const HostProcess process(id);
  process.join_its_network();
  const std::vector<LocalListener> listeners = find_listeners();
  const pid_t pid = process.pid();
  if (pid == 0) fail(FI_ENOENT, "there is no process {}{}", id, processes_on_weft(listeners));
  const auto listener = std::ranges::find(listeners, pid, &LocalListener::pid);
  if (listener == listeners.end())
    fail(FI_ECONNREFUSED, "process {} {}{}", pid, process.why_not_listening(), processes_on_weft(listeners));

  const auto question = json ? InspectionSocket::kWantJson : InspectionSocket::kWantText;
  const LocalReply reply = ask_listeners({&*listener, 1}, question, time_limit).front();
  if (reply.outcome != LocalReply::Outcome::kAnswered) fail(FI_EIO, "process {} {}", pid, reply.text);
  fmt::print("{}", with_our_pid(reply.text, *listener, json));
}

void print_host_as_json(Clock::duration time_limit) {
  using Outcome = LocalReply::Outcome;
  const std::vector<LocalListener> listeners = find_listeners();
  const std::vector<LocalReply> replies = ask_listeners(listeners, InspectionSocket::kWantJson, time_limit);
  std::string items;
  for (size_t index = 0; index < replies.size(); ++index) {
    const auto& [pid, outcome, text] = replies[index];
    if (outcome == Outcome::kRefused || outcome == Outcome::kGone) continue;
    items += items.empty() ? "\n" : ",\n";
    if (outcome == Outcome::kAnswered && parse_snapshot(text)) {
      items += trim(with_our_pid(text, listeners[index], true));
      continue;
    }
    Outline absent(Outline::Format::kJson);
    absent.fields({{"pid", pid},
                   {"program", HostProcess(pid).program()},
                   {"state", outcome == Outcome::kStopped ? "stopped" : "silent"}});
    items += trim(std::move(absent).finish());
  }
  fmt::print("[{}\n]\n", items);
}

std::string queue_columns(const Member& member) {
  if (!member.snapshot) return member.state == Member::State::kStopped ? "stopped" : "does not answer";
  uint64_t peers = 0;
  uint64_t sends = 0;
  uint64_t receives = 0;
  uint64_t unexpected = 0;
  for (const Snapshot::Endpoint& endpoint : member.snapshot->endpoints) {
    peers += endpoint.peers.size();
    sends += endpoint.pending_sends.size() + endpoint.pending_sends_left_out;
    receives += endpoint.posted_receives.size() + endpoint.posted_receives_left_out;
    unexpected += endpoint.unexpected_messages.size() + endpoint.unexpected_messages_left_out;
  }
  return fmt::format("{:>5} {:>5} {:>8} {:>10}  {}", peers, sends, receives, unexpected,
                     printable(member.snapshot->job));
}

void print_host_as_table(Clock::duration time_limit) {
  const std::vector<Member> members = survey_this_host(time_limit);
  if (members.empty()) return fmt::print("No process of yours on this host is on Weft.\n");
  constexpr std::string_view kRow = "{:>8} {:<16} {:>5} {}";
  const auto print_row = [&](const auto&... cells) {
    const std::string row = fmt::format(fmt::runtime(kRow), cells...);
    fmt::print("{}\n", row.substr(0, row.find_last_not_of(' ') + 1));
  };
  print_row("PID", "PROGRAM", "RANK", "LINKS SENDS RECEIVES UNEXPECTED  JOB");
  for (const Member& member : members) {
    print_row(member.pid, printable(member.program), member.rank ? std::to_string(*member.rank) : "-",
              queue_columns(member));
  }
}

}  // namespace

int run_inspect(const InspectOptions& options) {
  const auto time_limit =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(options.time_limit));
  if (options.pid != 0) {
    inspect_process(options.pid, options.json, time_limit);
  } else if (options.json) {
    print_host_as_json(time_limit);
  } else {
    print_host_as_table(time_limit);
  }
  return EXIT_SUCCESS;
}

}  // namespace weft::tools
