#include "base/net/address.h"

#include <fmt/core.h>
#include <rdma/fabric.h>

#include <algorithm>
#include <cstring>

#include "base/bytes.h"
#include "base/text.h"

namespace weft {
namespace {

// FNV-1a, then a finaliser that spreads the last bytes over all bits. Peers must agree on it, because it
// shortens long names.
uint64_t hash_bytes(const void* data, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < size; ++i) hash = (hash ^ static_cast<const uint8_t*>(data)[i]) * 0x100000001b3;
  hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

template <typename T>
T load_big_endian(const uint8_t* from) {
  T value = 0;
  for (size_t i = 0; i < sizeof value; ++i) value = static_cast<T>(value << 8 | from[i]);
  return value;
}

template <typename T>
void store_big_endian(uint8_t* to, T value) {
  for (size_t i = sizeof value; i-- > 0; value >>= 8) to[i] = static_cast<uint8_t>(value);
}

constexpr uint8_t kIpv4LoopbackNet = 127;

struct OpaqueForm {
  // No address family has the value of the first two bytes, and no string form starts with them.
  static constexpr std::array<char, 8> kMark{'W', 'e', 'f', 't', 'n', 'a', 'm', 'e'};

  std::array<char, 8> mark = kMark;
  Address address;
};
static_assert(sizeof(OpaqueForm) == Address::kOpaqueSize && Address::kOpaqueSize <= FI_NAME_MAX);

std::string text_with_secret(const Address& address) {
  std::string text = address.to_string();
  if (!address.has_secret()) return text;
  text += "?secret=";
  for (const uint8_t byte : address.secret()) text += fmt::format("{:02x}", byte);
  return text;
}

size_t copy_what_fits(const void* data, size_t size, void* out, size_t room) {
  if (room != 0) std::memcpy(out, data, std::min(size, room));
  return size;
}

}  // namespace

Address::Address(const IpAddress& ip) : kind_(ip.family == kIpv6Family ? Kind::kIpv6 : Kind::kIpv4) {
  store_big_endian(&body_[kPortAt], ip.port);
  std::memcpy(&body_[kHostAt], ip.host.data(), host_size());
  if (kind_ == Kind::kIpv6 && is_link_local()) store_big_endian(&body_[kScopeAt], ip.scope);
}

IpAddress Address::ip() const {
  IpAddress ip{.family = family(), .port = port(), .scope = load_big_endian<uint32_t>(&body_[kScopeAt])};
  std::memcpy(ip.host.data(), &body_[kHostAt], ip.host.size());
  return ip;
}

std::optional<Address> Address::from_sockaddr(const void* data, size_t length) {
  const auto ip = read_sockaddr(data, length);
  return ip ? std::optional(Address(*ip)) : std::nullopt;
}

Address Address::named(std::string_view name) {
  name = name.substr(0, name.find('\0'));
  if (name.empty()) return {};
  std::string shortened;
  if (name.size() > kMaxNameLength) {
    constexpr size_t kKept = kMaxNameLength - 17;
    shortened = fmt::format("{}~{:016x}", name.substr(0, kKept), hash_bytes(name.data(), name.size()));
    name = shortened;
  }
  Address address;
  address.kind_ = Kind::kName;
  std::copy(name.begin(), name.end(), address.body_.begin());
  return address;
}

Address Address::wildcard(int family) {
  Address address;
  address.kind_ = family == kIpv6Family ? Kind::kIpv6 : Kind::kIpv4;
  return address;
}

Address Address::loopback(int family) {
  Address address = wildcard(family);
  if (address.kind_ == Kind::kIpv4) address.body_[kHostAt] = kIpv4LoopbackNet;
  address.body_[kHostAt + address.host_size() - 1] = 1;
  return address;
}

bool Address::is_opaque(const void* data) {
  return std::strncmp(static_cast<const char*>(data), OpaqueForm::kMark.data(), 2) == 0;
}

std::optional<Address> Address::from_opaque(const void* data, size_t length) {
  if (length < sizeof(OpaqueForm)) return std::nullopt;
  const auto form = load<OpaqueForm>(static_cast<const std::byte*>(data));
  if (form.mark != OpaqueForm::kMark || !form.address.has_secret() || !form.address.well_formed())
    return std::nullopt;
  return form.address;
}

std::optional<Address> Address::decode(uint32_t addr_format, const void* data, size_t max_length) {
  if (data == nullptr) return std::nullopt;
  // In any format, so that a server with a socket address can answer a client whose name has a secret.
  if (max_length >= 2 && is_opaque(data)) return from_opaque(data, max_length);
  const auto as_text = [&] {
    constexpr size_t kLongestText = 4096;
    return parse(bounded_text(data, std::min(max_length, kLongestText)));
  };
  const auto of_family = [&](int family) -> std::optional<Address> {
    if (max_length < sockaddr_size(family) || family_of_sockaddr(data) != family) return std::nullopt;
    return from_sockaddr(data, max_length);
  };
  switch (addr_format) {
    case FI_ADDR_STR: return as_text();
    case FI_SOCKADDR_IN: return of_family(kIpv4Family);
    case FI_SOCKADDR_IN6: return of_family(kIpv6Family);
    case kOpaqueFormat:
    case FI_SOCKADDR:
    case FI_SOCKADDR_IP: return from_sockaddr(data, max_length);
    case FI_FORMAT_UNSPEC: {
      const auto address = from_sockaddr(data, max_length);
      return address ? address : as_text();
    }
    default: return std::nullopt;
  }
}

size_t Address::encode(uint32_t addr_format, void* out, size_t room) const {
  if (empty()) return 0;
  if (addr_format == FI_ADDR_STR || kind_ == Kind::kName) {
    const std::string text = text_with_secret(*this);
    const size_t size = copy_what_fits(text.c_str(), text.size() + 1, out, room);
    if (room != 0 && room < size) static_cast<char*>(out)[room - 1] = '\0';
    return size;
  }
  if (has_secret()) {
    const OpaqueForm form{.address = *this};
    return copy_what_fits(&form, sizeof form, out, room);
  }
  SocketAddress storage;
  const size_t size = to_sockaddr(storage);
  return copy_what_fits(&storage, size, out, room);
}

int Address::family() const {
  if (!is_ip()) return kAnyFamily;
  return kind_ == Kind::kIpv4 ? kIpv4Family : kIpv6Family;
}

size_t Address::host_size() const {
  if (!is_ip()) return 0;
  return kind_ == Kind::kIpv4 ? 4 : 16;
}

uint16_t Address::port() const { return is_ip() ? load_big_endian<uint16_t>(&body_[kPortAt]) : 0; }

Address Address::with_port(uint16_t port) const {
  Address address = *this;
  if (is_ip()) store_big_endian(&address.body_[kPortAt], port);
  return address;
}

Address::Secret Address::secret() const {
  Secret secret{};
  if (is_ip()) std::memcpy(secret.data(), &body_[kSecretAt], secret.size());
  return secret;
}

Address Address::with_secret(const Secret& secret) const {
  Address address = *this;
  if (is_ip()) std::copy(secret.begin(), secret.end(), &address.body_[kSecretAt]);
  return address;
}

std::string_view Address::name() const {
  return kind_ == Kind::kName ? bounded_text(body_.data(), kMaxNameLength) : "";
}

bool Address::is_wildcard() const { return same_host(wildcard(family())); }

bool Address::is_loopback() const {
  return kind_ == Kind::kIpv4 ? body_[kHostAt] == kIpv4LoopbackNet : same_host(loopback(kIpv6Family));
}

bool Address::is_link_local() const {
  if (kind_ == Kind::kIpv4) return body_[kHostAt] == 169 && body_[kHostAt + 1] == 254;
  return kind_ == Kind::kIpv6 && body_[kHostAt] == 0xfe && (body_[kHostAt + 1] & 0xc0) == 0x80;
}

bool Address::is_multicast() const {
  return kind_ == Kind::kIpv4 ? body_[kHostAt] >> 4 == 0xe : kind_ == Kind::kIpv6 && body_[kHostAt] == 0xff;
}

bool Address::same_host(const Address& other) const {
  return is_ip() && kind_ == other.kind_ &&
         std::memcmp(&body_[kHostAt], &other.body_[kHostAt], host_size()) == 0;
}

Address Address::network(unsigned prefix_bits) const {
  Address network;
  network.kind_ = kind_;
  for (size_t i = 0; i < host_size(); ++i) {
    const unsigned kept = std::min(prefix_bits, 8U);
    network.body_[kHostAt + i] = static_cast<uint8_t>(body_[kHostAt + i] & (0xff00U >> kept));
    prefix_bits -= kept;
  }
  return network;
}

uint32_t Address::to_sockaddr(SocketAddress& out) const {
  if (is_ip()) return write_sockaddr(ip(), out);
  out = {};
  return 0;
}

std::string Address::host() const { return is_ip() ? format_ip_host(ip()) : ""; }

std::string Address::to_string() const {
  switch (kind_) {
    case Kind::kIpv4: return fmt::format("fi_sockaddr_in://{}:{}", host(), port());
    case Kind::kIpv6: {
      const uint32_t scope = ip().scope;
      const std::string zone = scope != 0 ? fmt::format("%{}", scope) : "";
      return fmt::format("fi_sockaddr_in6://[{}{}]:{}", host(), zone, port());
    }
    case Kind::kName: return fmt::format("fi_shm://{}", name());
    case Kind::kNone: break;
  }
  return "(no address)";
}

uint64_t Address::fingerprint() const {
  if (has_secret()) {
    Address unscoped = *this;
    store_big_endian(&unscoped.body_[kScopeAt], uint32_t{0});
    return uint64_t{1} << 63 | hash_bytes(&unscoped, sizeof unscoped);
  }
  if (kind_ == Kind::kIpv4) {
    return uint64_t{1} << 48 | uint64_t{load_big_endian<uint32_t>(&body_[kHostAt])} << 16 | port();
  }
  return uint64_t{1} << 63 |
         hash_bytes(this, sizeof kind_ + (kind_ == Kind::kIpv6 ? kScopeAt : kMaxNameLength));
}

bool Address::well_formed() const {
  if (kind_ == Kind::kName) return *this == named(name());
  return without_secret() == (is_ip() ? Address(ip()) : Address());
}

}  // namespace weft
