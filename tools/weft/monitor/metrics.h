// weft metrics.
#pragma once

#include <span>

#include "weft/job/survey.h"

namespace weft::tools {

struct MetricsOptions {
  double time_limit = 2;
};

// In Prometheus' text format.
std::string render_metrics(std::span<const Member> members);

int run_metrics(const MetricsOptions& options);

}  // namespace weft::tools
