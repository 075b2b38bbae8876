// Across hosts, Open MPI 5 makes a collective of smaller ones: within each host, and between their leaders.
// These steps run on communicators of its own, and under their own names.
#pragma once

#include "weft/why/wait_graph.h"

namespace weft::tools::why {

// Rewrites the waits in such steps as waits in the program's call, on Envelope::kUnknown.
void join_collective_steps(std::span<Rank> ranks);

}  // namespace weft::tools::why
