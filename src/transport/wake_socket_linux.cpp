#include "transport/wake_socket.h"

#include <cerrno>
#include <charconv>

#include "base/log/log.h"
#include "base/os/fork_delay.h"
#include "base/os/net/abstract_name.h"
#include "transport/sockets_linux.h"

namespace weft {
namespace {

// Added to the number in a Unix socket's name. Any other id is a udp port.
constexpr WakeId kLocal = 1U << 31;
constexpr int kDatagramsPerRound = 64;

Descriptor open_datagram_socket(int family) {
  const ForkDelay until_owned;
  return {socket(family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
          "cannot create a socket for wake-ups"};
}

void send_wake_up(int socket, const Address& peer, WakeId id) {
  if ((id & kLocal) != 0) {
    std::array<char, 5> digits{};
    fmt::format_to_n(digits.data(), digits.size(), "{:05x}", id & ~kLocal);
    const AbstractName name({digits.data(), digits.size()});
    sendto(socket, nullptr, 0, MSG_NOSIGNAL, name.get(), name.size());
  } else if (peer.is_ip()) {
    SocketAddress to{};
    const socklen_t size = peer.with_port(static_cast<uint16_t>(id)).to_sockaddr(to);
    sendto(socket, nullptr, 0, MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&to), size);
  }
}

}  // namespace

WakeSocket::WakeSocket(Poller& poller, const Address& address) : Task(poller) {
  set_descriptor(open_datagram_socket(address.family()));
  if (!try_bind(descriptor(), address.with_port(0))) return;
  id_ = local_address(descriptor()).port();
  watch(Readiness::kReadable, Readiness::kReadable | Readiness::kUrgent);
}

WakeSocket::WakeSocket(Poller& poller) : Task(poller) {
  set_descriptor(open_datagram_socket(AF_UNIX));
  // Given no name, the kernel picks an abstract one of five hexadecimal digits.
  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t size = sizeof name;
  if (bind(descriptor(), reinterpret_cast<sockaddr*>(&name), sizeof name.sun_family) != 0 ||
      getsockname(descriptor(), reinterpret_cast<sockaddr*>(&name), &size) != 0)
    fail_errno("cannot name a socket for wake-ups");
  std::from_chars(name.sun_path + 1, name.sun_path + 6, id_, 16);
  id_ |= kLocal;
  watch(Readiness::kReadable, Readiness::kReadable | Readiness::kUrgent);
}

void WakeSocket::wake(const Address& peer, WakeId id) const noexcept {
  if (id == kNoWakeId || (id & kLocal) != (id_ & kLocal)) return;
  send_wake_up(descriptor(), peer, id);
}

void WakeSocket::wake_from_new_socket(const Address& peer, WakeId id) noexcept try {
  const bool local = (id & kLocal) != 0;
  if (local || peer.is_ip())
    send_wake_up(open_datagram_socket(local ? AF_UNIX : peer.family()).get(), peer, id);
} catch (const std::exception&) {
  kCoreLog.info(FI_LOG_EP_DATA, "a peer was not woken: {}", Failure::current().what());
}

bool WakeSocket::on_ready(Readiness /*events*/) {
  for (int count = 0; count < kDatagramsPerRound && recv(descriptor(), nullptr, 0, 0) >= 0;) ++count;
  return false;
}

}  // namespace weft
