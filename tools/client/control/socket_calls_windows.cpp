// Only the low 32 bits of a socket's handle count, so it fits an int.
#include "client/control/socket_calls_windows.h"

#include "base/failure.h"
#include "base/os/windows/socket.h"

namespace weft::tools {
namespace {

InheritedFd own_socket(SOCKET socket, std::string_view attempt) {
  if (socket == INVALID_SOCKET) windows::fail_last_error(attempt);
  return InheritedFd(static_cast<int>(socket));
}

InheritedFd open_with(int family, int type, DWORD flags) {
  windows::start_winsock();
  return own_socket(WSASocketW(family, type, 0, nullptr, 0, flags | WSA_FLAG_NO_HANDLE_INHERIT),
                    "opening a socket");
}

uint16_t port_of(const InheritedFd& socket, decltype(&getsockname) ask) {
  sockaddr_in address{};
  int size = sizeof address;
  if (ask(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0)
    windows::fail_last_error("naming a socket");
  return address.sin_port;
}

std::pair<InheritedFd, InheritedFd> pair_with(DWORD second_flags) {
  const InheritedFd listener = open_socket(AF_INET, SOCK_STREAM);
  InheritedFd second = open_with(AF_INET, SOCK_STREAM, second_flags);
  sockaddr_in address{.sin_family = AF_INET};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const auto* const name = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener.get(), name, sizeof address) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    windows::fail_last_error("listening on loopback");
  address.sin_port = port_of(listener, getsockname);
  if (connect(second.get(), name, sizeof address) != 0) windows::fail_last_error("connecting over loopback");
  // Somebody else may have been quicker.
  InheritedFd first = accept_from(listener);
  while (port_of(first, getpeername) != port_of(second, getsockname)) first = accept_from(listener);
  for (const BOOL on = TRUE; const int end : {first.get(), second.get()})
    setsockopt(end, IPPROTO_TCP, TCP_NODELAY, reinterpret_cast<const char*>(&on), sizeof on);
  return {std::move(first), std::move(second)};
}

}  // namespace

InheritedFd::~InheritedFd() {
  if (fd_ >= 0) closesocket(fd_);
}

InheritedFd open_socket(int family, int type) { return open_with(family, type, WSA_FLAG_OVERLAPPED); }

InheritedFd accept_from(const InheritedFd& listener) {
  const SOCKET socket = accept(listener.get(), nullptr, nullptr);
  InheritedFd owned = own_socket(socket, "accepting on the control port");
  SetHandleInformation(reinterpret_cast<HANDLE>(socket), HANDLE_FLAG_INHERIT, 0);
  return owned;
}

std::pair<InheritedFd, InheritedFd> socket_pair() { return pair_with(WSA_FLAG_OVERLAPPED); }

std::pair<InheritedFd, InheritedFd> stream_pair() { return pair_with(0); }

int socket_errno() { return errno = windows::last_errno(); }

// Windows allows that anyway, and its SO_REUSEADDR would let others take the port.
void allow_rebinding(const InheritedFd& /*socket*/) {}

void set_time_limit(const InheritedFd& socket, int option, std::chrono::seconds limit) {
  const auto time = static_cast<DWORD>(std::chrono::milliseconds(limit).count());
  if (setsockopt(socket.get(), SOL_SOCKET, option, reinterpret_cast<const char*>(&time), sizeof time) != 0)
    windows::fail_last_error("setsockopt");
}

ptrdiff_t send_some(const InheritedFd& socket, std::string_view bytes) {
  return send(socket.get(), bytes.data(), static_cast<int>(bytes.size()), 0);
}

void shut_down(const InheritedFd& socket, Direction direction) {
  shutdown(socket.get(), direction == Direction::kBoth ? SD_BOTH : SD_SEND);
}

// A hang-up is always reported.
pollfd poll_entry(int socket, Awaited awaited) {
  return {.fd = static_cast<SOCKET>(socket),
          .events = static_cast<short>(awaited == Awaited::kInput ? POLLIN : 0)};
}

// For less than a millisecond, it only lets others run.
int poll_sockets(std::span<pollfd> sockets, std::chrono::microseconds limit) {
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(limit).count();
  if (milliseconds == 0 && limit.count() > 0) SwitchToThread();
  return WSAPoll(sockets.data(), sockets.size(), static_cast<int>(milliseconds));
}

}  // namespace weft::tools
