#include "client/control/socket_calls.h"

#include <unistd.h>

#include <array>

#include "base/failure.h"

namespace weft::tools {

InheritedFd::~InheritedFd() {
  if (fd_ >= 0) close(fd_);
}

InheritedFd open_socket(int family, int type) {
  InheritedFd opened(socket(family, type | SOCK_CLOEXEC, 0));
  if (opened.get() < 0) fail_errno("opening a socket");
  return opened;
}

InheritedFd accept_from(const InheritedFd& listener) {
  InheritedFd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (socket.get() < 0) fail_errno("accepting on the control port");
  return socket;
}

std::pair<InheritedFd, InheritedFd> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_errno("socketpair");
  return {InheritedFd(ends[0]), InheritedFd(ends[1])};
}

int socket_errno() { return errno; }

void allow_rebinding(const InheritedFd& socket) {
  const int on = 1;
  if (setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) fail_errno("setsockopt");
}

void set_time_limit(const InheritedFd& socket, int option, std::chrono::seconds limit) {
  const timeval time{.tv_sec = limit.count()};
  if (setsockopt(socket.get(), SOL_SOCKET, option, &time, sizeof time) != 0) fail_errno("setsockopt");
}

ptrdiff_t send_some(const InheritedFd& socket, std::string_view bytes) {
  return send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void shut_down(const InheritedFd& socket, Direction direction) {
  shutdown(socket.get(), direction == Direction::kBoth ? SHUT_RDWR : SHUT_WR);
}

pollfd poll_entry(int socket, Awaited awaited) {
  return {.fd = socket, .events = static_cast<short>(awaited == Awaited::kInput ? POLLIN : POLLRDHUP)};
}

int poll_sockets(std::span<pollfd> sockets, std::chrono::microseconds limit) {
  const timespec time{.tv_sec = limit.count() / std::micro::den,
                      .tv_nsec = limit.count() % std::micro::den * 1000};
  return ppoll(sockets.data(), sockets.size(), limit.count() < 0 ? nullptr : &time, nullptr);
}

}  // namespace weft::tools
