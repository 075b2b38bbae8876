#include "weft/monitor/top.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <thread>
#include <utility>

#include "base/failure.h"
#include "weft/monitor/activity.h"
#include "weft/report/units.h"

namespace weft::tools {
namespace {

constexpr auto kTopRow = "{:>5} {:<10} {:>7} {:<11} {:>4} {:>9} {:>10} {:>5} {:>5} {:>5}\n";

struct TopRow {
  const Member* member = nullptr;
  std::string_view state;
  std::optional<Activity> activity;
  // For each second since the survey before. Absent unless it answered both.
  std::optional<double> cpu;
  double sent = 0;
  double received = 0;
};

std::string_view silence_of(Member::State state) {
  switch (state) {
    case Member::State::kStopped: return "stopped";
    case Member::State::kGone: return "gone";
    case Member::State::kUnreachable: return "unreachable";
    case Member::State::kDenied: return "not asked";
    default: return "silent";
  }
}

TopRow row_of(const Member& member, const Snapshot* earlier) {
  if (!member.snapshot) return {.member = &member, .state = silence_of(member.state)};
  TopRow row{.member = &member, .activity = activity_of(*member.snapshot)};
  // By the process's own clock, so that a slow survey does not bend its rates.
  const double seconds = earlier != nullptr ? member.snapshot->uptime_s - earlier->uptime_s : 0;
  if (seconds > 0) {
    const auto rate = [&](uint64_t from, uint64_t to) {
      return static_cast<double>(to - std::min(from, to)) / seconds;
    };
    const Activity::Bytes before = activity_of(*earlier).all_links;
    row.cpu = (member.snapshot->cpu_s - earlier->cpu_s) / seconds;
    row.sent = rate(before.sent, row.activity->all_links.sent);
    row.received = rate(before.received, row.activity->all_links.received);
  }
  const bool moving = row.sent + row.received > 0 || !row.cpu;
  row.state = !row.activity->waiting ? "computing" : moving ? "exchanging" : "waiting";
  return row;
}

std::string show_row(const TopRow& row) {
  const Member& member = *row.member;
  const auto rate = [&](double bytes) { return row.cpu ? show_bytes(bytes) : "-"; };
  const auto count = [&](uint64_t Activity::*which) {
    if (!row.activity) return std::string("-");
    return (*row.activity).*which > 99'999 ? "many" : std::to_string((*row.activity).*which);
  };
  return fmt::format(kTopRow, member.rank ? std::to_string(*member.rank) : "-", show_name(member.host, 10),
                     member.pid != 0 ? std::to_string(member.pid) : "-", row.state,
                     row.cpu ? fmt::format("{:.0f}%", 100 * *row.cpu) : "-", rate(row.sent),
                     rate(row.received), count(&Activity::pending_sends), count(&Activity::posted_receives),
                     count(&Activity::unexpected_messages));
}

std::string title_of(const Survey& now, const std::vector<TopRow>& rows) {
  std::set<std::string_view> hosts;
  std::string_view program;
  double sent = 0;
  for (const TopRow& row : rows) {
    if (!row.member->host.empty()) hosts.insert(row.member->host);
    if (program.empty()) program = row.member->program;
    sent += row.sent;
  }
  const bool ranked = !rows.empty() && rows.front().member->rank;
  return fmt::format(
      "{}: {}{} on {}, sending {}/s\n", show_name(program, 30),
      now.ranks > rows.size() ? fmt::format("{} of ", rows.size()) : "",
      show_number_of(std::max<size_t>(rows.size(), now.ranks.value_or(0)), ranked ? "rank" : "process"),
      show_number_of(hosts.size(), "host"), show_bytes(sent));
}

// Draws over the last frame, which flickers less than clearing it.
void draw(std::string_view frame, size_t columns) {
  std::string screen = "\x1b[H";
  for (size_t end = 0; (end = frame.find('\n')) != std::string_view::npos; frame.remove_prefix(end + 1))
    screen += fmt::format("\x1b[K{}\n", frame.substr(0, std::min(end, columns)));
  fmt::print("{}\x1b[J", screen);
  if (std::fflush(stdout) != 0) fail_errno("writing to the terminal");
}

winsize terminal_size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0)
    return {.ws_row = 24, .ws_col = 80};
  return size;
}

}  // namespace

std::string render_top(const Survey& before, const Survey& now, size_t most_lines) {
  std::map<std::tuple<std::optional<uint32_t>, std::string_view, pid_t>, const Snapshot*> earlier;
  for (const Member& member : before.members) {
    if (member.snapshot) earlier[{member.rank, member.host, member.pid}] = &*member.snapshot;
  }
  std::vector<TopRow> rows;
  std::map<std::string_view, size_t> in_state;
  for (const Member& member : now.members) {
    rows.push_back(row_of(member, earlier[{member.rank, member.host, member.pid}]));
    ++in_state[rows.back().state];
  }

  std::vector<std::string> states;
  for (const auto& [state, count] : in_state) states.push_back(fmt::format("{} {}", count, state));
  std::string text = title_of(now, rows) + fmt::format("{}\n\n", fmt::join(states, ", "));
  text += fmt::format(kTopRow, "rank", "host", "pid", "state", "cpu", "sent/s", "received/s", "sends",
                      "recvs", "unexp");

  const size_t room = most_lines - std::min<size_t>(most_lines, std::ranges::count(text, '\n'));
  const size_t shown = rows.size() <= room ? rows.size() : std::max<size_t>(room, 2) - 1;
  if (shown < rows.size())
    std::ranges::stable_sort(rows, {}, [&](const TopRow& row) {
      return std::pair(row.activity.has_value(), in_state[row.state]);
    });
  for (size_t i = 0; i < shown; ++i) text += show_row(rows[i]);
  if (shown < rows.size()) text += fmt::format("  ... and {} more; --once shows all\n", rows.size() - shown);
  return text;
}

int run_top(const TopOptions& options) {
  const auto time_limit =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(options.time_limit));
  const bool live = !options.once && isatty(STDOUT_FILENO) != 0;
  Job job = choose_job(options.pid, time_limit);
  Survey before;
  Survey now = survey(job, time_limit);
  // Scrolls what is on the screen out of the way.
  if (live) fmt::print("{}", std::string(terminal_size().ws_row, '\n'));
  do {
    if (const winsize size = terminal_size(); live)
      draw(render_top(before, now, size.ws_row - 1), size.ws_col);
    std::this_thread::sleep_for(std::chrono::duration<double>(options.interval));
    before = std::exchange(now, survey(job, time_limit));
    if (std::ranges::none_of(now.members, may_be_running)) {
      fmt::print("The job has ended.\n");
      return EXIT_SUCCESS;
    }
  } while (live);
  fmt::print("{}", render_top(before, now, SIZE_MAX));
  return EXIT_SUCCESS;
}

}  // namespace weft::tools
