// A line on the terminal that says how far a long run has come.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "client/control/line.h"

namespace weft::tools {

// On a terminal the line rewrites itself. In a log it is repeated now and then.
class Progress {
 public:
  explicit Progress(size_t steps) : steps_(steps) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(size_t done, std::string_view doing) {
    const auto now = Clock::now();
    if (!on_terminal_ && now - last_logged_ < kLogInterval) return;
    last_logged_ = now;
    clear();
    fmt::print(stderr, "[{}/{}, {:.0f} s] {}{}", done + 1, steps_, Seconds(now - start_).count(), doing,
               on_terminal_ ? "" : "\n");
  }

  // Call before printing anything else.
  void clear() const {
    if (on_terminal_) std::fputs("\r\033[K", stderr);
  }

 private:
  static constexpr std::chrono::seconds kLogInterval{15};

  size_t steps_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_logged_ = start_;
};

}  // namespace weft::tools
