// weft why.
#pragma once

#include <sys/types.h>

#include <string>

#include "weft/job/survey.h"

namespace weft::tools {

struct WhyOptions {
  pid_t pid = 0;
  bool json = false;
  double time_limit = 1.2;
};

// Watches the job for half a second to about four, and says in lines for a terminal who waits for whom.
// Empty if there is no sign of a hang.
std::string explain_hang(Job& job);

int run_why(const WhyOptions& options);

}  // namespace weft::tools
