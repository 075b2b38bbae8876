// weft why.
#pragma once

#include <sys/types.h>

#include <string>

#include "weft/job/survey.h"

namespace weft::tools {

struct WhyOptions {
  pid_t pid = 0;
  bool json = false;
  double time_limit = 1.5;
};

// How long ranks must be seen to wait for one that computes before it is named.
constexpr Clock::duration kUsualPatience = std::chrono::seconds(3);

// Watches the job and says, in lines for a terminal, who waits for whom. That takes from half a second to
// `patience`, and 3 s more if ranks do not answer.
std::string explain(Job& job, Clock::duration patience = kUsualPatience);

int run_why(const WhyOptions& options);

}  // namespace weft::tools
