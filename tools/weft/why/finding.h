#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/why/wait_graph.h"

namespace weft::tools::why {

// One reason why ranks wait.
struct Finding {
  // Its name in JSON. docs/why.md lists them.
  std::string_view cause;
  // The ranks at which the waits end, and the words that complete a sentence about them: "is stopped".
  Indexes subjects;
  std::string predicate;
  // Where to look for the mistake.
  Indexes suspects;
  // Further sentences.
  std::vector<std::string> details;
  // What else it might be. Empty if the finding is sure.
  std::string doubt;
  // The wait may yet end by itself.
  bool may_pass = false;
};

}  // namespace weft::tools::why
