#include "base/net/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <rdma/fabric.h>

#include <algorithm>
#include <cstring>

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

// Programs pack addresses into byte arrays, so they may be misaligned.
template <typename T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store(void* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

size_t copy_what_fits(const void* data, size_t size, void* out, size_t room) {
  if (room != 0) std::memcpy(out, data, std::min(size, room));
  return size;
}

}  // namespace

std::optional<Address> Address::from_sockaddr(const void* sockaddr, size_t length) {
  if (sockaddr == nullptr || length < sizeof(sockaddr_in)) return std::nullopt;
  const auto family = load<sa_family_t>(sockaddr);
  Address address;
  if (family == AF_INET) {
    const auto in = load<sockaddr_in>(sockaddr);
    address.kind_ = Kind::kIpv4;
    store(&address.body_[kPortAt], in.sin_port);
    store(&address.body_[kHostAt], in.sin_addr);
    return address;
  }
  if (family == AF_INET6 && length >= sizeof(sockaddr_in6)) {
    const auto in6 = load<sockaddr_in6>(sockaddr);
    address.kind_ = Kind::kIpv6;
    store(&address.body_[kPortAt], in6.sin6_port);
    store(&address.body_[kHostAt], in6.sin6_addr);
    if (address.is_link_local()) store(&address.body_[kScopeAt], htonl(in6.sin6_scope_id));
    return address;
  }
  return std::nullopt;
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
  address.kind_ = family == AF_INET6 ? Kind::kIpv6 : Kind::kIpv4;
  return address;
}

Address Address::loopback(int family) {
  Address address = wildcard(family);
  if (family == AF_INET6) {
    store(&address.body_[kHostAt], in6addr_loopback);
  } else {
    store(&address.body_[kHostAt], htonl(INADDR_LOOPBACK));
  }
  return address;
}

std::optional<Address> Address::decode(uint32_t addr_format, const void* data, size_t max_length) {
  if (data == nullptr) return std::nullopt;
  const auto as_text = [&] {
    constexpr size_t kLongestText = 4096;
    const auto* text = static_cast<const char*>(data);
    return parse({text, strnlen(text, std::min(max_length, kLongestText))});
  };
  const auto of_family = [&](int family) -> std::optional<Address> {
    if (max_length < sizeof(sa_family_t) || load<sa_family_t>(data) != family) return std::nullopt;
    return from_sockaddr(data, max_length);
  };
  switch (addr_format) {
    case FI_ADDR_STR: return as_text();
    case FI_SOCKADDR_IN: return of_family(AF_INET);
    case FI_SOCKADDR_IN6: return of_family(AF_INET6);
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
    const std::string text = to_string();
    const size_t size = copy_what_fits(text.c_str(), text.size() + 1, out, room);
    if (room != 0 && room < size) static_cast<char*>(out)[room - 1] = '\0';
    return size;
  }
  sockaddr_storage storage;
  const socklen_t size = to_sockaddr(storage);
  return copy_what_fits(&storage, size, out, room);
}

int Address::family() const {
  if (!is_ip()) return AF_UNSPEC;
  return kind_ == Kind::kIpv4 ? AF_INET : AF_INET6;
}

size_t Address::host_size() const {
  if (!is_ip()) return 0;
  return kind_ == Kind::kIpv4 ? sizeof(in_addr) : sizeof(in6_addr);
}

uint16_t Address::port() const { return is_ip() ? ntohs(load<uint16_t>(&body_[kPortAt])) : 0; }

Address Address::with_port(uint16_t port) const {
  Address address = *this;
  if (is_ip()) store(&address.body_[kPortAt], htons(port));
  return address;
}

std::string_view Address::name() const {
  if (kind_ != Kind::kName) return {};
  const auto* text = reinterpret_cast<const char*>(body_.data());
  return {text, strnlen(text, kMaxNameLength)};
}

bool Address::is_wildcard() const { return same_host(wildcard(family())); }

bool Address::is_loopback() const {
  return kind_ == Kind::kIpv4 ? body_[kHostAt] == IN_LOOPBACKNET : same_host(loopback(AF_INET6));
}

bool Address::is_link_local() const {
  if (kind_ == Kind::kIpv4) return body_[kHostAt] == 169 && body_[kHostAt + 1] == 254;
  return kind_ == Kind::kIpv6 && body_[kHostAt] == 0xfe && (body_[kHostAt + 1] & 0xc0) == 0x80;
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

socklen_t Address::to_sockaddr(sockaddr_storage& out) const {
  out = {};
  if (kind_ == Kind::kIpv4) {
    sockaddr_in in{};
    in.sin_family = AF_INET;
    in.sin_port = htons(port());
    in.sin_addr = load<in_addr>(&body_[kHostAt]);
    store(&out, in);
    return sizeof in;
  }
  if (kind_ == Kind::kIpv6) {
    sockaddr_in6 in6{};
    in6.sin6_family = AF_INET6;
    in6.sin6_port = htons(port());
    in6.sin6_addr = load<in6_addr>(&body_[kHostAt]);
    in6.sin6_scope_id = ntohl(load<uint32_t>(&body_[kScopeAt]));
    store(&out, in6);
    return sizeof in6;
  }
  return 0;
}

std::string Address::host() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (is_ip()) inet_ntop(family(), &body_[kHostAt], text.data(), text.size());
  return text.data();
}

std::string Address::to_string() const {
  switch (kind_) {
    case Kind::kIpv4: return fmt::format("fi_sockaddr_in://{}:{}", host(), port());
    case Kind::kIpv6: {
      const uint32_t scope = ntohl(load<uint32_t>(&body_[kScopeAt]));
      const std::string zone = scope != 0 ? fmt::format("%{}", scope) : "";
      return fmt::format("fi_sockaddr_in6://[{}{}]:{}", host(), zone, port());
    }
    case Kind::kName: return fmt::format("fi_shm://{}", name());
    case Kind::kNone: break;
  }
  return "(no address)";
}

uint64_t Address::fingerprint() const {
  if (kind_ == Kind::kIpv4) {
    return uint64_t{1} << 48 | uint64_t{ntohl(load<uint32_t>(&body_[kHostAt]))} << 16 | port();
  }
  return uint64_t{1} << 63 |
         hash_bytes(this, sizeof kind_ + (kind_ == Kind::kIpv6 ? kScopeAt : body_.size()));
}

bool Address::well_formed() const {
  if (kind_ == Kind::kName) return *this == named(name());
  if (!is_ip()) return *this == Address{};
  sockaddr_storage storage;
  const socklen_t length = to_sockaddr(storage);
  return *this == from_sockaddr(&storage, length);
}

}  // namespace weft
