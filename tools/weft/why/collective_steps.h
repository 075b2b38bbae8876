// Open MPI makes some collectives of others, and the tags name only these steps. Both functions rewrite the
// waits in such steps as waits in the call that the program made.
#pragma once

#include "weft/why/wait_graph.h"

namespace weft::tools::why {

// For some numbers of ranks, MPI_Allreduce is a reduction and a broadcast on the same communicator.
void join_reduce_and_broadcast(std::span<Rank> ranks);

// Open MPI 5 has steps within each host and between their leaders, on communicators of its own. Which one the
// program used is not known.
void join_steps_by_host(std::span<Rank> ranks);

}  // namespace weft::tools::why
