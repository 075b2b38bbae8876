// The experiments behind weft bench --scale. Each needs a process that has not used libfabric yet.
#pragma once

#include "bench/job.h"

namespace weft::tools {

struct Setup {
  BenchJob job;
  Processors processors;
};

using Emit = Measurement::Emit;

inline constexpr unsigned kRingRanks = 8;

// Emits the seconds from fi_getinfo to the first message received.
void time_start_up(const Setup& setup, const Emit& emit);

// Emits the latency of two busy processes, the same once each has exchanged a message with `count` more
// endpoints, and by how many bytes each of those grew the resident memory of one.
void measure_quiet_peers(const Setup& setup, uint32_t count, const Emit& emit);

// Emits the seconds to insert them all, and the resident bytes of each.
void measure_million_addresses(const Setup& setup, const Emit& emit);

// Emits the mean seconds of a receive that takes the newest of `depth` unexpected messages, when the receives
// use that many ignore masks in turn.
void time_masked_receives(const Setup& setup, uint32_t depth, uint32_t masks, const Emit& emit);

// Emits the mean seconds to cancel the newest of `depth` posted receives.
void time_cancelling(const Setup& setup, uint32_t depth, const Emit& emit);

// Emits the mean seconds of a hop and of the longest lap, for a message that circles among polling ranks.
void measure_crowded_ring(const Setup& setup, const Emit& emit);

}  // namespace weft::tools
