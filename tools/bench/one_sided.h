// RMA and atomics from the client to a server that only makes progress.
#pragma once

#include "bench/patterns.h"
#include "client/endpoint.h"

namespace weft::tools {

// Each returns the seconds an operation takes, or nothing if the endpoint cannot do one of that size.
// Latency is the time until the client knows that the operation is done, so it is a round trip.
std::optional<double> measure_write(Endpoint& endpoint, Timer& timer, const Point& point);
std::optional<double> measure_read(Endpoint& endpoint, Timer& timer, const Point& point);
std::optional<double> measure_atomic(Endpoint& endpoint, Timer& timer, const Point& point);
std::optional<double> measure_fetch_atomic(Endpoint& endpoint, Timer& timer, const Point& point);

}  // namespace weft::tools
