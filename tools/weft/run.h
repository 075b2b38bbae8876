// weft run.
#pragma once

#include <string>
#include <vector>

#include "weft/launch/environment.h"
#include "weft/supervise/supervisor.h"

namespace weft::tools {

struct RunOptions {
  std::vector<std::string> command;
  LaunchOptions launch;
  SupervisionOptions supervision;
};

// Becomes the command or, for a report, waits for it and returns its status as a shell would.
int run_on_weft(const RunOptions& options);

}  // namespace weft::tools
