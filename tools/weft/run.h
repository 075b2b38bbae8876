// weft run.
#pragma once

#include <string>
#include <vector>

namespace weft::tools {

struct RunOptions {
  std::vector<std::string> command;
  std::string provider;
  bool report = false;
  bool keep_mpi_defaults = false;
};

// Becomes the command or, for a report, waits for it and returns its status as a shell would.
int run_on_weft(const RunOptions& options);

}  // namespace weft::tools
