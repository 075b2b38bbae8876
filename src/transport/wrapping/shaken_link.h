// Makes a link as awkward as its contract allows, for FI_WEFT_SHAKE.
#pragma once

#include <memory>

#include "base/config/shaking.h"
#include "transport/link.h"

namespace weft {

// Wraps a new link, one that has no user yet. The result runs out of room at random, delivers late and in
// bunches, and may have the least helpful traits that its transport could have. Frames stay in order.
std::unique_ptr<Link> shake_link(std::unique_ptr<Link> link, Dice dice);

}  // namespace weft
