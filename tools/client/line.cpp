#include "client/line.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

#include "base/failure.h"

namespace weft::tools {
namespace {

constexpr uint32_t kLongestMessage = 1 << 20;
constexpr std::chrono::seconds kConnectLimit{5};
constexpr std::chrono::milliseconds kConnectPause{50};

void turn_on(const Socket& socket, int level, int option) {
  const int on = 1;
  if (setsockopt(socket.get(), level, option, &on, sizeof on) != 0) fail_errno("setsockopt");
}

Socket stream_socket(int family) {
  Socket socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (socket.get() < 0) fail_errno("opening the control socket");
  turn_on(socket, SOL_SOCKET, SO_REUSEADDR);
  turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
  return socket;
}

Address resolve(const std::string& host, uint16_t port, int family) {
  return Address::resolve(host.empty() ? nullptr : host.c_str(), nullptr, family).with_port(port);
}

void bind_to(const Socket& socket, const Address& address) {
  sockaddr_storage storage{};
  const socklen_t size = address.to_sockaddr(storage);
  if (bind(socket.get(), reinterpret_cast<sockaddr*>(&storage), size) != 0) {
    fail_errno(fmt::format("binding control port {}", address.port()));
  }
}

std::optional<Address> ip_address_of(const Socket& socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  if (getsockname(socket.get(), reinterpret_cast<sockaddr*>(&storage), &size) != 0) fail_errno("getsockname");
  return Address::from_sockaddr(&storage, size);
}

[[noreturn]] void fail_as_stranger() {
  fail(FI_EINVAL, "the other side is another program, or another version of this one");
}

}  // namespace

Socket::~Socket() {
  if (fd_ >= 0) close(fd_);
}

std::pair<Line, Line> Line::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_errno("socketpair");
  return {Line(Socket(ends[0])), Line(Socket(ends[1]))};
}

Line Line::connect(const std::string& host, uint16_t port, int family, uint16_t source_port) {
  const Address server = resolve(host, port, family);
  sockaddr_storage storage{};
  const socklen_t size = server.to_sockaddr(storage);
  const auto deadline = Clock::now() + kConnectLimit;
  for (;; std::this_thread::sleep_for(kConnectPause)) {
    Socket socket = stream_socket(server.family());
    if (source_port != 0) bind_to(socket, resolve({}, source_port, server.family()));
    const timeval limit{.tv_sec = kConnectLimit.count(), .tv_usec = 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&storage), size) == 0)
      return Line(std::move(socket));

    const int error = errno == EINPROGRESS ? ETIMEDOUT : errno;
    if (error != ECONNREFUSED || Clock::now() > deadline) {
      fail(error, "cannot reach {} at port {}: {}; is the other side started, and the port open?", host, port,
           std::strerror(error));
    }
  }
}

void Line::greet(std::string_view words) {
  if (trade_text(words) != words) fail_as_stranger();
}

void Line::send_text(std::string_view bytes) {
  const auto size = static_cast<uint32_t>(bytes.size());
  std::string message(reinterpret_cast<const char*>(&size), sizeof size);
  message += bytes;
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) throw HangUp();
    if (sent > 0) rest.remove_prefix(static_cast<size_t>(sent));
  }
}

std::string Line::receive_text() {
  uint32_t size = 0;
  read_bytes(&size, sizeof size);
  if (size > kLongestMessage) fail_as_stranger();
  std::string bytes(size, '\0');
  read_bytes(bytes.data(), size);
  return bytes;
}

void Line::receive_exactly(void* value, size_t size) {
  const std::string bytes = receive_text();
  if (bytes.size() != size) fail_as_stranger();
  bytes.copy(static_cast<char*>(value), size);
}

void Line::read_bytes(void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    if (!await(POLLIN, patience_))
      fail(FI_ETIMEDOUT, "the other side said nothing for {:g} s", patience_.count());
    const ssize_t got = recv(socket_.get(), static_cast<char*>(bytes) + done, size - done, 0);
    if (got <= 0) throw HangUp();
    done += static_cast<size_t>(got);
  }
}

bool Line::await(short events, Seconds limit) const {
  pollfd watch{.fd = socket_.get(), .events = events, .revents = 0};
  const auto milliseconds = std::chrono::ceil<std::chrono::duration<int, std::milli>>(limit);
  int ready = 0;
  while ((ready = poll(&watch, 1, milliseconds.count())) < 0) {
    if (errno != EINTR) fail_errno("waiting on the control line");
  }
  return ready > 0;
}

void Line::hang_up() { shutdown(socket_.get(), SHUT_RDWR); }

bool Line::readable() const { return await(POLLIN, {}); }

bool Line::hung_up() const { return await(POLLRDHUP, {}); }

Address Line::local_address() const {
  const std::optional<Address> address = ip_address_of(socket_);
  return address ? *address : Address::loopback(AF_INET);
}

Listener::Listener(const std::string& host, uint16_t port, int family) {
  const Address address = resolve(host, port, family);
  socket_ = stream_socket(address.family());
  bind_to(socket_, address);
  if (listen(socket_.get(), SOMAXCONN) != 0) fail_errno("listening on the control port");
}

uint16_t Listener::port() const { return ip_address_of(socket_).value_or(Address()).port(); }

Line Listener::accept() {
  Socket socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (socket.get() < 0) fail_errno("accepting on the control port");
  return Line(std::move(socket));
}

}  // namespace weft::tools
