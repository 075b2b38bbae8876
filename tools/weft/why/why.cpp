#include "weft/why/why.h"

#include <fmt/core.h>

#include <cstdlib>
#include <thread>

#include "weft/why/presentation.h"

namespace weft::tools {
namespace {

using FractionalSeconds = std::chrono::duration<double>;

constexpr auto kBetweenLooks = std::chrono::milliseconds(500);
// How long ranks must be seen to wait for one that computes before it is named.
constexpr FractionalSeconds kPatience(3);

Clock::duration as_duration(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(FractionalSeconds(seconds));
}

// Most of a slow survey is spent waiting for the last few ranks, so times count from each survey's start.
why::Explanation watch(Job& job, Clock::duration time_limit) {
  const Clock::time_point start = Clock::now();
  const Survey first = survey(job, time_limit);
  for (Clock::time_point next = start + kBetweenLooks;; next += kBetweenLooks) {
    std::this_thread::sleep_until(next);
    const FractionalSeconds watched = Clock::now() - start;
    why::Explanation explanation(first, survey(job, time_limit), watched.count(), kPatience.count());
    if (!explanation.premature || watched >= kPatience) return explanation;
  }
}

}  // namespace

std::string explain_hang(Job& job) {
  const why::Explanation explanation = watch(job, as_duration(WhyOptions().time_limit));
  return explanation.verdict == why::Verdict::kRunning ? "" : why::as_text(explanation);
}

int run_why(const WhyOptions& options) {
  const Clock::duration time_limit = as_duration(options.time_limit);
  Job job = choose_job(options.pid, time_limit);
  const why::Explanation explanation = watch(job, time_limit);
  fmt::print("{}", options.json ? why::as_json(explanation) : why::as_text(explanation));
  return EXIT_SUCCESS;
}

}  // namespace weft::tools
