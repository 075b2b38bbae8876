// The stream sockets over which the processes of a tool keep in step. Every call throws Failure.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "base/net/address.h"
#include "client/inherited_fd.h"

namespace weft::tools {

std::pair<InheritedFd, InheritedFd> socket_pair();

// An empty `host` means every interface, and port 0 a free port.
InheritedFd listen_at(const std::string& host, uint16_t port, int family);
InheritedFd accept_from(const InheritedFd& listener);

// Tries each address of `host`, and again while it is refused: the two sides may start in either order.
InheritedFd dial(const std::string& host, uint16_t port, int family, std::chrono::duration<double> patience,
                 uint16_t source_port = 0);

// Loopback for an end of a pair.
Address address_of(const InheritedFd& socket);

}  // namespace weft::tools
