// Ranks that wait for each other in collectives.
#pragma once

#include "weft/why/finding.h"

namespace weft::tools::why {

// Every rank of `knot` is in a collective. Of the ways to explain that, it takes the one in which the fewest
// ranks have made a mistake.
Finding collective_mismatch(const WaitGraph& graph, const Indexes& knot);

}  // namespace weft::tools::why
