#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/os/net/ip_address.h"

namespace weft {

// The addr_format of endpoints whose names carry a secret. The top bit marks a value as a provider's own. An
// address in this format is a socket address or, if it has a secret, Address::kOpaqueSize opaque bytes.
inline constexpr uint32_t kOpaqueFormat = 1U << 31 | 0x7ef7;

// Where an endpoint is: an IP address and port, or a name on this host. Equal addresses have equal bytes on
// every machine, so an Address can be hashed, compared and sent as it is.
//
// An IP address may carry a secret, which a dialer must present (docs/security.md). The secret is part of
// the identity, so a later endpoint on the same port is another peer.
class Address {
 public:
  enum class Kind : uint8_t { kNone, kIpv4, kIpv6, kName };

  // All zeros stands for none.
  using Secret = std::array<uint8_t, 16>;

  static constexpr size_t kMaxNameLength = 31;
  static constexpr size_t kOpaqueSize = 48;

  constexpr Address() = default;
  // The scope is kept only for a link-local address.
  explicit Address(const IpAddress& ip);

  static std::optional<Address> from_sockaddr(const void* data, size_t length);

  // Reads FI_ADDR_STR. After fi_sockaddr://, fi_sockaddr_in:// or fi_sockaddr_in6:// comes an IP address,
  // which may end in ?secret= and 32 hexadecimal digits. Any other scheme is followed by a name, and is no
  // part of it.
  static std::optional<Address> parse(std::string_view text);
  static bool has_scheme(std::string_view text);

  // A name too long to keep becomes its start plus a hash, which names the same address.
  static Address named(std::string_view name);

  static Address wildcard(int family);
  static Address loopback(int family);

  // Either of `node` and `service` may be null, for the wildcard and for port 0. `node` may be in FI_ADDR_STR
  // form, and `family` kAnyFamily. Numbers never reach the resolver. Throws Failure rather than find nothing.
  static Address resolve(const char* node, const char* service, int family);

  // As resolve(), but every answer, IPv4 first.
  static std::vector<Address> resolve_all(const char* node, const char* service, int family,
                                          bool numeric_only);

  // Reads an address that a program wrote in `addr_format`, looking at no more than `max_length` bytes.
  static std::optional<Address> decode(uint32_t addr_format, const void* data, size_t max_length);

  // Whether these two or more bytes start the opaque form, and not a socket address or a string.
  static bool is_opaque(const void* data);

  // Writes what fits in `room` and returns the size of the whole. A name has only the string form, and an
  // address with a secret has that and the opaque form, since a socket address has no room for it.
  size_t encode(uint32_t addr_format, void* out, size_t room) const;
  size_t encoded_size(uint32_t addr_format) const { return encode(addr_format, nullptr, 0); }

  Kind kind() const { return kind_; }
  bool empty() const { return kind_ == Kind::kNone; }
  bool is_ip() const { return kind_ == Kind::kIpv4 || kind_ == Kind::kIpv6; }

  // kIpv4Family, kIpv6Family, or kAnyFamily for the other kinds.
  int family() const;

  // 0 unless is_ip().
  uint16_t port() const;
  Address with_port(uint16_t port) const;

  bool has_secret() const { return secret() != Secret{}; }
  Secret secret() const;
  // No change unless is_ip().
  Address with_secret(const Secret& secret) const;
  Address without_secret() const { return with_secret({}); }

  // Empty unless the kind is kName.
  std::string_view name() const;

  bool is_wildcard() const;
  bool is_loopback() const;
  bool is_link_local() const;
  bool is_multicast() const;

  // Whether the IP addresses agree, whatever the ports and scopes.
  bool same_host(const Address& other) const;

  // The first `prefix_bits` of the IP address, the rest zero.
  Address network(unsigned prefix_bits) const;

  // Returns the length, which is 0 unless is_ip().
  uint32_t to_sockaddr(SocketAddress& out) const;
  // Only if is_ip().
  IpAddress ip() const;

  // The FI_ADDR_STR form without the secret, for logs and messages.
  std::string to_string() const;

  // The IP address alone, in numbers.
  std::string host() const;

  // Never 0. Distinct for distinct IPv4 addresses without a secret, and a hash for the rest. Ignores the IPv6
  // scope, which differs from host to host.
  uint64_t fingerprint() const;

  // Whether these bytes could have come from the functions above. Check what came off the wire.
  bool well_formed() const;

  friend bool operator==(const Address&, const Address&) = default;

 private:
  // Offsets into body_ for the IP kinds; numbers are big-endian. A name fills body_ from the start.
  static constexpr size_t kPortAt = 0;
  static constexpr size_t kHostAt = 2;
  static constexpr size_t kScopeAt = 18;
  static constexpr size_t kSecretAt = 22;
  // With the kind, a multiple of 8, as frame headers must be.
  static constexpr size_t kBodySize = 39;

  static std::optional<Address> from_opaque(const void* data, size_t length);

  size_t host_size() const;

  Kind kind_ = Kind::kNone;
  std::array<uint8_t, kBodySize> body_{};
};

static_assert(sizeof(Address) == 40 && std::has_unique_object_representations_v<Address>);

}  // namespace weft
