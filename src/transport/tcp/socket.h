// The system calls behind tcp links and ports.
#pragma once

#include "base/net/address.h"
#include "base/os/descriptor.h"
#include "transport/sockets.h"

namespace weft::tcp {

// Not listening yet. Port number 0 picks a free one, within the configured range if there is one.
Descriptor bind_socket(const Address& address);

Descriptor open_socket(int family);
// No delay, and keep-alives that find a silent host while nothing is in flight.
void configure_connection(int socket);

enum class Liveness { kNothingInFlight, kInFlight, kSilent };

// Keep-alives stop while data is unacknowledged, and TCP_USER_TIMEOUT also fires on a live peer whose
// window is closed. This tells a host that no longer answers from a process that does not read.
Liveness check_liveness(int socket);

}  // namespace weft::tcp
