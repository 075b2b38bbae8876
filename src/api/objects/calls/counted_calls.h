// The calls that send or write, as an endpoint has them while a report is wanted. Each counts its message
// after the usual call has sent it, so that latency hardly suffers, and other endpoints pay nothing.
#pragma once

#include <rdma/fi_endpoint.h>

namespace weft {

void use_counted_calls(fid_ep& ep);

}  // namespace weft
