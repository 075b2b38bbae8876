// Why a job waits. All of it follows from two surveys, and nothing here asks the system.
#pragma once

#include "weft/why/finding.h"

namespace weft::tools::why {

enum class Verdict : uint8_t {
  kRunning,
  kWaiting,  // For something that may yet happen.
  kHung,
};

// Ranks that do the same.
struct Group {
  Indexes ranks;
  // "wait in MPI_Barrier on MPI_COMM_WORLD"
  std::string predicate;
  // The shortest among them. 0 if it means nothing.
  double seconds = 0;
};

struct Explanation {
  // A rank that may only be slow is named once the surveys are `patience` seconds apart.
  Explanation(const Survey& before, const Survey& now, double seconds_between, double patience);

  WaitGraph graph;
  Verdict verdict = Verdict::kRunning;
  // Some waits are too young to judge: a later look, compared with the same first one, may find more.
  bool premature = false;
  std::vector<Finding> findings;
  // The ranks that wait because of the findings, and all the rest. The largest group comes first.
  std::vector<Group> held;
  std::vector<Group> others;
};

}  // namespace weft::tools::why
