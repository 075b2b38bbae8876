// What became of a case.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::check {

enum class Outcome : uint8_t { kPassed, kFailed, kSkipped, kExcluded };

struct SideResult {
  std::string command;  // of the `weft check` that ran this side
  std::string ending;   // "exit status 1", "signal 11 (Segmentation fault)"
  std::string output;
};

struct Result {
  std::string name;
  Outcome outcome = Outcome::kPassed;
  std::string reason{};
  unsigned round = 1;
  double seconds = 0;
  std::vector<SideResult> sides{};
};

}  // namespace weft::check
