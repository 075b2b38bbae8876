#include "weft/report/summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "weft/report/findings.h"
#include "weft/report/units.h"

namespace weft::tools {
namespace {

constexpr size_t kMostJobsShown = 3;
constexpr size_t kMostRows = 8;

std::string transport_table(const Report& report) {
  if (report.transports.empty()) return {};
  constexpr auto kRow = "  {:<10}{:>10}{:>18}{:>18}\n";
  std::string table = "weft: traffic of the processes on all hosts, with headers\n";
  table += fmt::format(kRow, "transport", "processes", "bytes sent", "bytes received");
  for (const auto& [name, total] : report.transports)
    table += fmt::format(kRow, show_name(name, 10), total.processes, total.bytes_sent, total.bytes_received);
  return table;
}

// A large job shows the processes that waited least and most.
std::string process_table(const JobReport& job) {
  std::vector<size_t> rows;
  for (size_t i = 0; i < job.processes.size(); ++i) {
    if (job.processes[i].reported) rows.push_back(i);
  }
  const size_t left_out = rows.size() - std::min(rows.size(), kMostRows);
  if (left_out != 0) {
    std::ranges::stable_sort(rows, {}, [&](size_t i) { return job.processes[i].waited; });
    rows.erase(rows.begin() + kMostRows / 2, rows.end() - kMostRows / 2);
  }

  constexpr auto kRow = "  {:>7}  {:<14}{:>9}{:>11}{:>12}{:>10}{:>5}  {}\n";
  std::string table = fmt::format(kRow, job.ranked ? "rank" : "pid", "host", "messages", "bytes",
                                  "unexpected", "waited", "", "mostly for");
  for (size_t row = 0; row < rows.size(); ++row) {
    if (left_out != 0 && row == kMostRows / 2)
      table += fmt::format("  {:>7}  {} more, which waited between these\n", "...", left_out);
    const JobReport::Process& process = job.processes[rows[row]];
    table += fmt::format(
        kRow, job.ranked ? int64_t{*process.rank} : process.pid, show_name(process.host, 14),
        show_count(static_cast<double>(process.messages)), show_bytes(static_cast<double>(process.bytes)),
        show_count(static_cast<double>(process.unexpected)), show_seconds(process.waited),
        show_share(process.waited, job.seconds), process.mostly_for ? job.name(*process.mostly_for) : "-");
  }
  return table;
}

std::string job_section(const JobReport& job) {
  std::string text = fmt::format("weft: {}\n", job.title());
  for (const std::string& sentence : conclusions(job, find_stragglers(job)))
    text += fmt::format("  {}\n", sentence);
  const std::vector<Fact> totals = facts(job);
  for (const Fact& fact : totals) text += fmt::format("  {:<12}{}\n", fact.name, fact.text);
  return totals.empty() ? text : text + process_table(job);
}

}  // namespace

std::string summarise(const Report& report) {
  if (report.jobs.empty()) {
    return "weft: no process opened an endpoint: the job bypassed Weft, or ended before it got that far.\n"
           "  Processes on other hosts are heard only if they can connect to this one.\n";
  }
  std::string text = transport_table(report);
  const size_t shown = std::min(report.jobs.size(), kMostJobsShown);
  for (size_t i = 0; i < shown; ++i) text += job_section(report.jobs[i]);
  if (shown < report.jobs.size())
    text += fmt::format("weft: and {}; --html shows all\n",
                        show_number_of(report.jobs.size() - shown, "shorter job"));
  return text;
}

}  // namespace weft::tools
