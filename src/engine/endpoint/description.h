#pragma once

#include "base/log/outline.h"

namespace weft {

class Endpoint;
struct CompletionSinks;

// Adds an endpoint's peers and all that waits in it to the open item of `outline`. It changes nothing.
// A long list is cut short, and followed by the number of entries left out.
void describe(Endpoint& endpoint, Outline& outline);

// Adds a row for the completion queue and the counters of one transmit or receive context.
void describe(const CompletionSinks& sinks, std::string_view side, size_t index, Outline& outline);

}  // namespace weft
