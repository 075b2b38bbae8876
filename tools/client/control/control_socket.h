// The stream sockets over which the processes of a tool keep in step. Every call throws Failure.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/net/address.h"
#include "client/control/socket_calls.h"

namespace weft::tools {

// An empty `host` means every interface, and port 0 a free port.
InheritedFd listen_at(const std::string& host, uint16_t port, int family);

// Tries each address of `host`, and again while it is refused: the two sides may start in either order.
InheritedFd dial(const std::string& host, uint16_t port, int family, std::chrono::duration<double> patience,
                 uint16_t source_port = 0);

// These two wait, and do not throw. They return false and 0 once the other end has gone.
bool send_all(const InheritedFd& socket, std::string_view bytes);
size_t receive_some(const InheritedFd& socket, void* room, size_t size);

// Loopback for an end of a pair.
Address address_of(const InheritedFd& socket);

}  // namespace weft::tools
