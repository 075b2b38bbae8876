// Ctrl-C is how `--repeat 0` usually ends, and a job's time limit sends SIGTERM. Neither may cost the
// results.
#pragma once

#include <array>
#include <csignal>

namespace weft::check {

// Puts off those signals until it is destroyed, when one that came ends the process as it would have.
// Fork before making one.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static bool came();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};

  std::array<struct sigaction, kSignals.size()> before_{};
};

}  // namespace weft::check
