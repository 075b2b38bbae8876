#include "weft/run.h"

#include <cstdlib>

#include "base/failure.h"

namespace weft::tools {

int run_on_weft(const RunOptions& options) {
  Supervisor supervisor(options.supervision);
  for (const auto& [name, value] : launch_environment(options.launch)) {
    if (setenv(name.c_str(), value.c_str(), 1) != 0) fail_errno("setting the environment");
  }
  return supervisor.run(options.command);
}

}  // namespace weft::tools
