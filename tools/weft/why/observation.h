// What each process of a job is doing, as two looks show it.
#pragma once

#include "weft/why/wait_graph.h"

namespace weft::tools::why {

// The members of `now` in their order, then the processes that only their peers or their launcher know of.
std::vector<Rank> observe(const Survey& before, const Survey& now, double seconds_between,
                          const TagLayout& layout);

}  // namespace weft::tools::why
