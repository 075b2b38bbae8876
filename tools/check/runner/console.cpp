#include "check/runner/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "check/runner/report.h"

namespace weft::check {
namespace {

constexpr std::chrono::seconds kLogProgressInterval{10};
constexpr std::string_view kEraseLine = "\r\x1b[K";

void show(std::string_view text) {
  fmt::print("{}", text);
  static_cast<void>(std::fflush(stdout));
}

void show_output(size_t rank, const std::string& output) {
  const std::string text = as_text(output);
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    show(fmt::format("    {}| {}\n", rank, text.substr(start, end - start)));
    start = end + 1;
  }
}

}  // namespace

Console::Console(bool verbose) : verbose_(verbose), terminal_(isatty(STDOUT_FILENO) != 0) {}

void Console::starting(const std::string& name, size_t index, size_t total, unsigned round) {
  if (!terminal_ && Clock::now() - last_progress_ < kLogProgressInterval) return;
  last_progress_ = Clock::now();
  show(fmt::format("[{}{}/{}, {} failed] {}{}", round > 1 ? fmt::format("round {}, ", round) : "", index + 1,
                   total, failures_, name, terminal_ ? "" : "\n"));
}

void Console::finished(const Result& result) {
  if (terminal_) show(kEraseLine);
  if (result.outcome == Outcome::kFailed) {
    ++failures_;
    show(fmt::format("FAILED  {}: {}\n", result.name, as_text(result.reason)));
    for (size_t rank = 0; rank < result.sides.size(); ++rank) show_output(rank, result.sides[rank].output);
  } else if (verbose_ && result.outcome == Outcome::kSkipped) {
    show(fmt::format("skipped {}: {}\n", result.name, as_text(result.reason)));
  } else if (verbose_) {
    show(fmt::format("passed  {} ({:.2f} s)\n", result.name, result.seconds));
  }
}

void Console::summarise(const std::vector<Result>& results, unsigned rounds) const {
  if (terminal_) show(kEraseLine);
  show(fmt::format("{} passed, {} failed, {} skipped, {} excluded{} ({:.1f} s)\n",
                   count(results, Outcome::kPassed), count(results, Outcome::kFailed),
                   count(results, Outcome::kSkipped), count(results, Outcome::kExcluded),
                   rounds > 1 ? fmt::format(" in round {}", rounds) : "",
                   std::chrono::duration<double>(Clock::now() - start_).count()));
}

}  // namespace weft::check
