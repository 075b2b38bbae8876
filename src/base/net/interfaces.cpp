#include "base/net/interfaces.h"

#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <memory>
#include <span>
#include <tuple>

#include "base/failure.h"
#include "base/os/descriptor.h"

namespace weft {
namespace {

// A socket that only puts questions to the kernel. If it cannot be opened, each question fails.
Descriptor query_socket(int family) {
  const int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  return fd >= 0 ? Descriptor(fd, "socket") : Descriptor();
}

ifreq request_about(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

uint32_t mtu_of(const std::string& name, int socket) {
  ifreq request = request_about(name);
  return ioctl(socket, SIOCGIFMTU, &request) == 0 ? static_cast<uint32_t>(request.ifr_mtu) : 0;
}

// Not from /sys, which shows the namespace that mounted it rather than ours.
uint64_t speed_of(const std::string& name, int socket) {
  ethtool_cmd command{};
  command.cmd = ETHTOOL_GSET;
  ifreq request = request_about(name);
  request.ifr_data = reinterpret_cast<char*>(&command);
  if (ioctl(socket, SIOCETHTOOL, &request) != 0) return 0;
  const uint32_t megabits = ethtool_cmd_speed(&command);
  return megabits == static_cast<uint32_t>(SPEED_UNKNOWN) ? 0 : uint64_t{megabits} * 1'000'000;
}

template <typename T>
unsigned count_ones(const T& mask) {
  unsigned ones = 0;
  for (const std::byte byte : std::as_bytes(std::span(&mask, 1))) {
    ones += static_cast<unsigned>(std::popcount(std::to_integer<uint8_t>(byte)));
  }
  return ones;
}

unsigned prefix_bits(const ifaddrs& entry) {
  if (entry.ifa_netmask == nullptr) return 0;
  return entry.ifa_addr->sa_family == AF_INET
             ? count_ones(reinterpret_cast<const sockaddr_in*>(entry.ifa_netmask)->sin_addr)
             : count_ones(reinterpret_cast<const sockaddr_in6*>(entry.ifa_netmask)->sin6_addr);
}

bool is_up(const ifaddrs& entry) {
  // IFF_RUNNING can trail the carrier by a second. <net/if.h> has no name for IFF_LOWER_UP.
  constexpr unsigned kCarrier = 1U << 16;
  return (entry.ifa_flags & IFF_UP) != 0 && (entry.ifa_flags & (IFF_RUNNING | kCarrier)) != 0;
}

enum class Reach { kNetwork, kGuests, kLink, kHost };

Reach reach_of(const Interface& interface) {
  if (interface.address.is_loopback() || interface.name == "lo") return Reach::kHost;
  if (interface.address.is_link_local()) return Reach::kLink;
  // These bridges claim 10 Gb/s and have the same private address on every host.
  for (const char* prefix : {"docker", "podman", "cni", "virbr", "lxcbr", "lxdbr"}) {
    if (interface.name.starts_with(prefix)) return Reach::kGuests;
  }
  return Reach::kNetwork;
}

}  // namespace

void sort_best_first(std::vector<Interface>& interfaces) {
  const auto rank = [](const Interface& i) { return std::tuple(reach_of(i), i.address.kind(), ~i.speed); };
  std::stable_sort(interfaces.begin(), interfaces.end(),
                   [&](const Interface& a, const Interface& b) { return rank(a) < rank(b); });
}

std::vector<Interface> list_interfaces() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) fail_errno("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, freeifaddrs);
  const Descriptor socket = query_socket(AF_INET);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const auto address = Address::from_sockaddr(entry->ifa_addr, sizeof(sockaddr_in6));
    if (!address || !is_up(*entry)) continue;
    const unsigned bits = prefix_bits(*entry);
    const std::string name = entry->ifa_name;
    interfaces.push_back({name, *address, fmt::format("{}/{}", address->network(bits).host(), bits),
                          mtu_of(name, socket.get()), speed_of(name, socket.get())});
  }
  sort_best_first(interfaces);
  return interfaces;
}

std::optional<Address> source_toward(const Address& destination) {
  const Descriptor socket = query_socket(destination.family());
  if (!socket && errno != EAFNOSUPPORT) fail_errno("cannot create a socket");
  sockaddr_storage storage;
  auto* const generic = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = destination.to_sockaddr(storage);
  // Connecting a datagram socket only looks up the route.
  if (connect(socket.get(), generic, length) != 0 || getsockname(socket.get(), generic, &length) != 0) {
    return std::nullopt;
  }
  const auto source = Address::from_sockaddr(generic, length);
  return source ? std::optional(source->with_port(0)) : std::nullopt;
}

}  // namespace weft
