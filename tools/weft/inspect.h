// weft inspect.
#pragma once

#include <sys/types.h>

namespace weft::tools {

struct InspectOptions {
  pid_t pid = 0;  // 0 for every process of this host.
  bool json = false;
  double time_limit = 10;
};

// Prints the process's snapshot, or throws with the reason why there is none.
int run_inspect(const InspectOptions& options);

}  // namespace weft::tools
