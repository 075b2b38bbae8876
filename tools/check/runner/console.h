// What a run prints: a progress line, each failure with its sides' output, and a summary.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "check/runner/result.h"

namespace weft::check {

class Console {
 public:
  explicit Console(bool verbose);

  // On a terminal the progress line is rewritten in place; in a log it is printed now and then.
  void starting(const std::string& name, size_t index, size_t total, unsigned round);
  void finished(const Result& result);
  void summarise(const std::vector<Result>& results, unsigned rounds) const;

 private:
  using Clock = std::chrono::steady_clock;

  bool verbose_;
  bool terminal_;
  size_t failures_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_progress_ = start_;
};

}  // namespace weft::check
