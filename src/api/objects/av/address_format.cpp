#include "api/objects/av/address_format.h"

#include <rdma/fabric.h>
#include <cstring>
#include "base/failure.h"

namespace weft {

int family_of(uint32_t address_format) {
  return address_format == FI_SOCKADDR_IN    ? kIpv4Family
         : address_format == FI_SOCKADDR_IN6 ? kIpv6Family
                                             : kAnyFamily;
}

size_t encoded_size_at(uint32_t address_format, const void* address) {
  if (address_format == FI_ADDR_STR) return std::strlen(static_cast<const char*>(address)) + 1;
  if (Address::is_opaque(address)) return Address::kOpaqueSize;
  int family = family_of(address_format);
  if (family == kAnyFamily) family = family_of_sockaddr(address);
  return sockaddr_size(family);
}

Address decode_peer(uint32_t address_format, const void* address) {
  if (address == nullptr) fail(FI_EINVAL, "the address is null");
  const auto decoded = Address::decode(address_format, address, encoded_size_at(address_format, address));
  if (!decoded) fail(FI_EINVAL, "the address is not in this domain's format");
  if (decoded->is_ip() && decoded->is_wildcard())
    fail(FI_EADDRNOTAVAIL, "{} names no host", decoded->to_string());
  return *decoded;
}

}  // namespace weft
