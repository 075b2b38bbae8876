// Finds the processes that hold the rest of a job up.
#pragma once

#include "weft/report/report.h"

namespace weft::tools {

struct Stragglers {
  // Empty if none stands out.
  std::vector<size_t> processes;
  // Those that wait for them directly. The others wait for these in turn.
  std::vector<size_t> neighbours;
  // In seconds: the longest that one of the stragglers waited, and the median of the others.
  double waited = 0;
  double others_waited = 0;
};

// Being waited for is not enough, since a delay is handed on from neighbour to neighbour. But each that hands
// it on has waited itself, so a straggler is one that is waited for and waits clearly less than the majority.
Stragglers find_stragglers(const JobReport& job);

}  // namespace weft::tools
