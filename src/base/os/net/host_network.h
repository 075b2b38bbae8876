// What the system knows about its interfaces, routes and names.
#pragma once

#include <optional>
#include <string>
#include <vector>
#include "base/os/net/ip_address.h"

namespace weft {

// One IP address of a network interface that is up.
struct InterfaceAddress {
  std::string name;
  IpAddress address;
  unsigned prefix_bits;
  uint32_t mtu;
  // Bits per second; 0 when the driver does not say.
  uint64_t speed;
};

std::vector<InterfaceAddress> query_interfaces();
// 0 if there is no interface of that name.
unsigned interface_index(const std::string& name);

// The local address that would be sent from to reach `destination`, if there is a route. Sends nothing.
std::optional<IpAddress> query_route_source(const IpAddress& destination);

// Either of `node` and `service` may be null. Throws FI_EADDRNOTAVAIL if the resolver does not know them.
std::vector<IpAddress> query_resolver(const char* node, const char* service, int family);

}  // namespace weft
