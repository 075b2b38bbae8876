#include "transport/shm/local_socket.h"

#include <netinet/in.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/failure.h"
#include "base/net/interfaces.h"
#include "base/os/fork_delay.h"
#include "base/os/net/abstract_name.h"
#include "transport/preamble.h"

namespace weft::shm {
namespace {

AbstractName socket_name(const Address& address) { return AbstractName("weft/" + address.to_string()); }

// A preamble with room for one descriptor.
class Introduction {
 public:
  Introduction() = default;
  Introduction(const Introduction&) = delete;
  Introduction& operator=(const Introduction&) = delete;

  Preamble preamble;
  iovec data{&preamble, sizeof preamble};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
};

Descriptor open_socket() {
  const ForkDelay until_owned;
  return {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "cannot create a Unix socket"};
}

Knock knock_at(const Address& address) {
  Descriptor socket = open_socket();
  const AbstractName name = socket_name(address);
  if (connect(socket.get(), name.get(), name.size()) == 0) {
    if (!is_same_user(socket)) return {Knock::kOtherUser};
    return {Knock::kConnected, std::move(socket)};
  }
  if (errno == EAGAIN) return {Knock::kBusy};
  if (errno == ECONNREFUSED) return {Knock::kNobody};
  fail_errno("cannot connect a Unix socket");
}

// The kernel routes to an address of its own from that same address.
bool is_on_this_host(const Address& address) {
  if (address.is_loopback()) return true;
  return source_toward(address) == address.with_port(0);
}

}  // namespace

Descriptor bind_local(const Address& address) {
  Descriptor socket = open_socket();
  const AbstractName name = socket_name(address);
  if (bind(socket.get(), name.get(), name.size()) == 0) return socket;
  if (errno == EADDRINUSE) return {};
  fail_errno("cannot bind a Unix socket");
}

Knock knock(const Address& address) {
  Knock exact = knock_at(address);
  if (exact.answer != Knock::kNobody || address.kind() == Address::Kind::kName || !is_on_this_host(address)) {
    return exact;
  }
  return knock_at(Address::wildcard(address.family()).with_port(address.port()));
}

bool is_same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
    fail_errno("cannot identify a local peer");
  return peer.uid == geteuid();
}

Handover send_segment(int socket, const Descriptor& file) {
  Introduction introduction;
  cmsghdr* rights = CMSG_FIRSTHDR(&introduction.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int fd = file.get();
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  if (sendmsg(socket, &introduction.message, MSG_NOSIGNAL) >= 0) return Handover::kDone;
  if (errno == EAGAIN || errno == ETOOMANYREFS || errno == EINTR) return Handover::kLater;
  if (errno == EPIPE || errno == ECONNRESET) return Handover::kPeerGone;
  fail_errno("cannot hand over shared memory");
}

Handover receive_segment(int socket, Descriptor& file) {
  // Only a peek: if we have no descriptor to spare, a real read would destroy the peer's messages.
  Introduction introduction;
  const ssize_t size = recvmsg(socket, &introduction.message, MSG_PEEK | MSG_CMSG_CLOEXEC);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return Handover::kLater;
  if (size <= 0) return Handover::kPeerGone;

  const cmsghdr* rights = CMSG_FIRSTHDR(&introduction.message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int))) {
    file = Descriptor(load<int>(reinterpret_cast<const std::byte*>(CMSG_DATA(rights))),
                      "cannot receive shared memory");
  }
  check_preamble(bytes_of(introduction.preamble).first(size));
  if (!file && (introduction.message.msg_flags & MSG_CTRUNC) != 0) return Handover::kLater;
  if (!file) fail(FI_EPROTO, "the peer's greeting carries no shared memory");
  recv(socket, &introduction.preamble, sizeof introduction.preamble, 0);
  return Handover::kDone;
}

}  // namespace weft::shm
