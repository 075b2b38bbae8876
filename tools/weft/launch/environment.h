// The variables that put a program on Weft, which `weft run` sets and `weft env` prints.
#pragma once

#include <string>
#include <vector>

namespace weft::tools {

struct LaunchOptions {
  std::string provider;
  bool keep_mpi_defaults = false;
};

struct Variable {
  std::string name;
  std::string value;
};

// What to change in this process's environment. An MPI's variable that the user has set is left out.
std::vector<Variable> launch_environment(const LaunchOptions& options);

// Our part of LD_PRELOAD, in order.
std::vector<std::string> own_preloads();

}  // namespace weft::tools
