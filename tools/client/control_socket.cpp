#include "client/control_socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

#include "base/failure.h"

namespace weft::tools {
namespace {

constexpr timeval kLongestConnect{.tv_sec = 5, .tv_usec = 0};
constexpr std::chrono::milliseconds kBetweenDials{20};

template <class Value>
void set_option(const InheritedFd& socket, int level, int option, const Value& value) {
  if (setsockopt(socket.get(), level, option, &value, sizeof value) != 0) fail_errno("setsockopt");
}

// An accepted socket inherits these options.
InheritedFd stream_socket(int family) {
  InheritedFd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (socket.get() < 0) fail_errno("opening the control socket");
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

InheritedFd bound_socket(const Address& address) {
  InheritedFd socket = stream_socket(address.family());
  sockaddr_storage storage{};
  const socklen_t size = address.to_sockaddr(storage);
  if (bind(socket.get(), reinterpret_cast<sockaddr*>(&storage), size) != 0) {
    fail_errno(fmt::format("binding control port {}", address.port()));
  }
  return socket;
}

// Returns 0 or an errno value.
int connect_to(const InheritedFd& socket, const Address& server) {
  sockaddr_storage storage{};
  const socklen_t size = server.to_sockaddr(storage);
  set_option(socket, SOL_SOCKET, SO_SNDTIMEO, kLongestConnect);
  if (connect(socket.get(), reinterpret_cast<sockaddr*>(&storage), size) != 0)
    return errno == EINPROGRESS ? ETIMEDOUT : errno;
  set_option(socket, SOL_SOCKET, SO_SNDTIMEO, timeval{});
  return 0;
}

}  // namespace

std::pair<InheritedFd, InheritedFd> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_errno("socketpair");
  return {InheritedFd(ends[0]), InheritedFd(ends[1])};
}

InheritedFd listen_at(const std::string& host, uint16_t port, int family) {
  InheritedFd socket = bound_socket(Address::resolve(host.c_str(), nullptr, family).with_port(port));
  if (listen(socket.get(), SOMAXCONN) != 0) fail_errno("listening on the control port");
  return socket;
}

InheritedFd accept_from(const InheritedFd& listener) {
  InheritedFd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (socket.get() < 0) fail_errno("accepting on the control port");
  return socket;
}

InheritedFd dial(const std::string& host, uint16_t port, int family, std::chrono::duration<double> patience,
                 uint16_t source_port) {
  const std::vector<Address> servers =
      Address::resolve_all(host.c_str(), nullptr, family, /*numeric_only=*/false);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;; std::this_thread::sleep_for(kBetweenDials)) {
    int error = 0;
    for (const Address& server : servers) {
      InheritedFd socket = source_port != 0
                               ? bound_socket(Address::wildcard(server.family()).with_port(source_port))
                               : stream_socket(server.family());
      const int outcome = connect_to(socket, server.with_port(port));
      if (outcome == 0) return socket;
      if (error != ECONNREFUSED) error = outcome;
    }
    if (error != ECONNREFUSED || std::chrono::steady_clock::now() > deadline) {
      fail(error, "cannot reach {} at port {}: {}; is the other side started, and the port open?", host, port,
           std::strerror(error));
    }
  }
}

Address address_of(const InheritedFd& socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  if (getsockname(socket.get(), reinterpret_cast<sockaddr*>(&storage), &size) != 0) fail_errno("getsockname");
  return Address::from_sockaddr(&storage, size).value_or(Address::loopback(AF_INET));
}

}  // namespace weft::tools
