// weft why.
#pragma once

#include <sys/types.h>

#include <string>

#include "weft/job/survey.h"

namespace weft::tools {

struct WhyOptions {
  pid_t pid = 0;
  bool json = false;
  double time_limit = 2;
};

// Looks at the job twice and says, in lines for a terminal, who waits for whom. Takes about a second, and a
// few if ranks do not answer.
std::string explain(Job& job);

int run_why(const WhyOptions& options);

}  // namespace weft::tools
