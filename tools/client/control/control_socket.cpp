#include "client/control/control_socket.h"

#include <rdma/fi_errno.h>

#include <cerrno>
#include <thread>

#include "base/failure.h"

namespace weft::tools {
namespace {

constexpr std::chrono::seconds kLongestConnect{5};
constexpr std::chrono::milliseconds kBetweenDials{20};

[[noreturn]] void fail_socket_call(std::string_view attempt) {
  const int error = socket_errno();
  fail(error, "{}: {}", attempt, error_text(error));
}

void switch_on(const InheritedFd& socket, int level, int option) {
  const int on = 1;
  if (setsockopt(socket.get(), level, option, reinterpret_cast<const char*>(&on), sizeof on) != 0)
    fail_socket_call("setsockopt");
}

// An accepted socket inherits these options.
InheritedFd stream_socket(int family) {
  InheritedFd socket = open_socket(family, SOCK_STREAM);
  allow_rebinding(socket);
  switch_on(socket, SOL_SOCKET, SO_KEEPALIVE);
  switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
  return socket;
}

InheritedFd bound_socket(const Address& address) {
  InheritedFd socket = stream_socket(address.family());
  sockaddr_storage storage{};
  const socklen_t size = address.to_sockaddr(storage);
  if (bind(socket.get(), reinterpret_cast<sockaddr*>(&storage), size) != 0) {
    fail_socket_call(fmt::format("binding control port {}", address.port()));
  }
  return socket;
}

// Returns 0 or an errno value.
int connect_to(const InheritedFd& socket, const Address& server) {
  sockaddr_storage storage{};
  const socklen_t size = server.to_sockaddr(storage);
  set_time_limit(socket, SO_SNDTIMEO, kLongestConnect);
  if (connect(socket.get(), reinterpret_cast<sockaddr*>(&storage), size) != 0)
    return socket_errno() == EINPROGRESS ? ETIMEDOUT : socket_errno();
  set_time_limit(socket, SO_SNDTIMEO, {});
  return 0;
}

}  // namespace

InheritedFd listen_at(const std::string& host, uint16_t port, int family) {
  InheritedFd socket = bound_socket(Address::resolve(host.c_str(), nullptr, family).with_port(port));
  if (listen(socket.get(), SOMAXCONN) != 0) fail_socket_call("listening on the control port");
  return socket;
}

bool send_all(const InheritedFd& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ptrdiff_t sent = send_some(socket, bytes);
    if (sent < 0 && socket_errno() != EINTR) return false;
    if (sent > 0) bytes.remove_prefix(static_cast<size_t>(sent));
  }
  return true;
}

size_t receive_some(const InheritedFd& socket, void* room, size_t size) {
  for (;;) {
    const ptrdiff_t count = recv(socket.get(), static_cast<char*>(room), size, 0);
    if (count >= 0) return count;
    if (socket_errno() != EINTR) return 0;
  }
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
           error_text(error));
    }
  }
}

Address address_of(const InheritedFd& socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  if (getsockname(socket.get(), reinterpret_cast<sockaddr*>(&storage), &size) != 0)
    fail_socket_call("getsockname");
  return Address::from_sockaddr(&storage, size).value_or(Address::loopback(AF_INET));
}

}  // namespace weft::tools
