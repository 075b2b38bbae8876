// Left alone, each MPI prefers its own shared memory to libfabric, and Open MPI its own tcp.
#pragma once

#include <vector>

#include "base/config/name_filter.h"
#include "weft/launch/environment.h"

namespace weft::tools {

// The variables that choose each MPI's fastest correct path through `providers`, but for those that the user
// has set. They suit every version, so nothing needs to know which MPI the command will start.
std::vector<Variable> mpi_path_choices(const NameFilter& providers);

}  // namespace weft::tools
