#include "api/objects/av/address_format.h"

#include <rdma/fabric.h>
#include <cstring>
#include "base/failure.h"
#include "base/net/local_name.h"
#include "base/os/process.h"
#include "base/text.h"

namespace weft {
namespace {

// This may read past the end of a short string, but an aligned word lies within one page.
[[gnu::noinline]] __attribute__((no_sanitize("address", "thread"))) const void* word_at(const void* aligned) {
  return *static_cast<const void* const volatile*>(aligned);
}

}  // namespace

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

bool holds_pointers(const void* array) {
  const std::string_view start = bounded_text(array, sizeof(void*));
  // The last bytes of a pointer are zero.
  if (start.size() == sizeof(void*) || reinterpret_cast<uintptr_t>(array) % alignof(void*) != 0) return false;
  return start.empty() || is_readable(word_at(array));
}

bool has_local_names(const Provider& provider, uint32_t address_format) {
  return address_format == FI_ADDR_STR && is_local_only(provider.carriers);
}

Address decode_address(const Provider& provider, uint32_t address_format, const void* address, size_t size) {
  if (address == nullptr) fail(FI_EINVAL, "the address is null");
  auto decoded = Address::decode(address_format, address, size);
  if (!decoded && has_local_names(provider, address_format))
    decoded = parse_local_name(bounded_text(address, size));
  if (!decoded || !(decoded->is_ip() || is_local_only(provider.carriers)))
    fail(FI_EINVAL, "the address is not in this domain's format");
  return *decoded;
}

Address decode_peer(const Provider& provider, uint32_t address_format, const void* address) {
  const size_t size = address != nullptr ? encoded_size_at(address_format, address) : 0;
  const Address peer = decode_address(provider, address_format, address, size);
  if (peer.is_wildcard()) fail(FI_EADDRNOTAVAIL, "{} names no host", peer.to_string());
  return peer;
}

}  // namespace weft
