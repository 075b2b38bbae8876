#pragma once

#include "base/log/outline.h"
#include "engine/endpoint/endpoint.h"

namespace weft {

// Adds an endpoint's peers, all that waits in it, and its contexts to the open item of `outline`. It changes
// nothing. A long list is cut short, and followed by the number of entries left out. `tx` may be null.
void describe(Endpoint& endpoint, const TxContext* tx, Outline& outline);

}  // namespace weft
