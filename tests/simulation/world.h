#pragma once

#include <cstdint>

namespace weft::simulation {

struct Outcome {
  uint64_t operations = 0;
  // Of every completion, in order.
  uint64_t digest = 0;
};

// Returns only if every promise was kept.
Outcome simulate(uint64_t seed);

}  // namespace weft::simulation
