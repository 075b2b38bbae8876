// Ranks that wait only for each other.
#pragma once

#include "weft/why/finding.h"

namespace weft::tools::why {

// Why none of `knot` can go on. There is at least one finding.
std::vector<Finding> explain_deadlock(const WaitGraph& graph, const Indexes& knot);

}  // namespace weft::tools::why
