#pragma once

#include <cstdint>

namespace weft::simulation {

// The library's random numbers follow from `seed` from here on. Sessions are kept in the order of theirs.
void seed_library(uint64_t seed);

}  // namespace weft::simulation
