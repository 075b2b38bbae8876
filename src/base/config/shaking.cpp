#include "base/config/shaking.h"

#include <atomic>

#include "base/config/settings.h"

namespace weft {

std::optional<Dice> shaking_dice() {
  static constinit std::atomic<uint32_t> handed_out = 0;
  const int seed = settings().shake;
  if (seed == 0) return std::nullopt;
  return Dice(static_cast<uint64_t>(seed) << 32 | handed_out++);
}

}  // namespace weft
