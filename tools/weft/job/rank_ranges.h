// Sets of ranks, written briefly.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::tools {

// "0-3, 7", in order and each rank once. Five or more at an even stride read "1, 3, ..., 199". After
// `most_ranges` such pieces, the rest is counted: "0, 5 and 12 more".
std::string rank_ranges(std::vector<uint32_t> ranks, size_t most_ranges = 6);

}  // namespace weft::tools
