// What `weft run` does while its command runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/report/traffic_report.h"

namespace weft::tools {

struct SupervisionOptions {
  bool report = false;
};

class Supervisor {
 public:
  // Sets the FI_* variables that the ranks need, so it comes before whatever passes those to other hosts.
  explicit Supervisor(const SupervisionOptions& options);

  // Becomes the command, or waits for it and returns its status as a shell would.
  int run(const std::vector<std::string>& command);

 private:
  std::optional<TrafficReport> report_;
};

}  // namespace weft::tools
