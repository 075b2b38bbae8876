// Messages that a waiting receive almost matches.
#pragma once

#include <optional>

#include "weft/why/finding.h"

namespace weft::tools::why {

// The likeliest slip behind one of the receives that hold `receiver`: a wrong tag, communicator, source or
// destination.
std::optional<Finding> near_miss(const WaitGraph& graph, size_t receiver);

}  // namespace weft::tools::why
