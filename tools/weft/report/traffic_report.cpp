#include "weft/report/traffic_report.h"

#include <unistd.h>

#include <cstdlib>
#include <map>

#include "base/failure.h"
#include "base/text.h"
#include "weft/files.h"

namespace weft::tools {
namespace {

struct Total {
  unsigned processes = 0;
  uint64_t sent = 0;
  uint64_t received = 0;
};

}  // namespace

TrafficReport::TrafficReport() {
  const std::string_view temporary = view_of(std::getenv("TMPDIR"));
  directory_ = fmt::format("{}/weft-run-XXXXXX", temporary.starts_with('/') ? temporary : "/tmp");
  if (mkdtemp(directory_.data()) == nullptr) fail_errno(fmt::format("creating {}", directory_));
}

TrafficReport::~TrafficReport() {
  unlink(path().c_str());
  rmdir(directory_.c_str());
}

std::string TrafficReport::summary() const {
  const std::string text = read_file(path()).value_or("");
  std::map<std::string_view, Total> totals;
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(line, ' ');  // process, transport, sent, received
    if (words.size() != 4) continue;
    Total& total = totals[words[1]];
    ++total.processes;
    total.sent += parse_integer<uint64_t>(words[2]).value_or(0);
    total.received += parse_integer<uint64_t>(words[3]).value_or(0);
  }
  if (totals.empty())
    return "weft: no process on this host reported traffic: none sent through Weft, or none exited "
           "normally\n";

  constexpr auto kRow = "  {:<10}{:>10}{:>18}{:>18}\n";
  std::string table = "weft: traffic of the processes on this host, with headers\n";
  table += fmt::format(kRow, "transport", "processes", "bytes sent", "bytes received");
  for (const auto& [transport, total] : totals)
    table += fmt::format(kRow, transport, total.processes, total.sent, total.received);
  return table;
}

}  // namespace weft::tools
