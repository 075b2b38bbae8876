// The calls on the tools' own sockets that differ between systems. For the others, BSD's names serve.
#pragma once

#include <chrono>
#include <span>
#include <utility>

#include "base/os/system.h"
#include "client/control/inherited_fd.h"

#ifndef _WIN32
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#endif

namespace weft::tools {

// No program that this one starts gets them. They throw Failure.
InheritedFd open_socket(int family, int type);
InheritedFd accept_from(const InheritedFd& listener);
std::pair<InheritedFd, InheritedFd> socket_pair();

// After a call that has failed.
int socket_errno();

// Lets it bind to a port whose old connections have yet to time out.
void allow_rebinding(const InheritedFd& socket);
// For SO_RCVTIMEO and SO_SNDTIMEO. Zero means no limit.
void set_time_limit(const InheritedFd& socket, int option, std::chrono::seconds limit);

// Returns as send() does, and raises no signal.
ptrdiff_t send_some(const InheritedFd& socket, std::string_view bytes);
enum class Direction { kWriting, kBoth };
void shut_down(const InheritedFd& socket, Direction direction);

enum class Awaited { kInput, kHangUp };
pollfd poll_entry(int socket, Awaited awaited);
// As poll(), but with a finer limit where the system has one. A negative limit means for ever.
int poll_sockets(std::span<pollfd> sockets, std::chrono::microseconds limit);

inline constexpr std::chrono::microseconds kForEver{-1};

inline bool await_socket(int socket, Awaited awaited, std::chrono::microseconds limit) {
  pollfd entry = poll_entry(socket, awaited);
  return poll_sockets({&entry, 1}, limit) > 0;
}

}  // namespace weft::tools
