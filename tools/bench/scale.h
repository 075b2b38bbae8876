// weft bench --scale: what peers, addresses, deep queues and crowded processors cost.
#pragma once

#include <string>
#include <vector>

#include "bench/job.h"

namespace weft::tools {

struct ScaleOptions {
  BenchJob job;  // the request and the times to use
  Processors processors;
  std::vector<std::string> providers;
  std::vector<uint32_t> peers;
  bool json = false;
};

// Returns an exit status.
int run_scale(const ScaleOptions& options);

}  // namespace weft::tools
