#include "check/runner/channel.h"

#include <endian.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <thread>

namespace weft::check {
namespace {

using Clock = std::chrono::steady_clock;
using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

constexpr uint32_t kLargestField = 1U << 20;
// A note is written whole, so a reader that waits this long in the middle of one has lost its peer.
constexpr timeval kLongestStall{.tv_sec = 30, .tv_usec = 0};

template <class Value>
void set_option(const InheritedFd& socket, int level, int name, const Value& value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

Addresses resolve(const std::string& host, uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_PASSIVE;
  addrinfo* list = nullptr;
  const int error =
      getaddrinfo(host.empty() ? nullptr : host.c_str(), std::to_string(port).c_str(), &hints, &list);
  if (error != 0) throw std::runtime_error(fmt::format("cannot resolve {}: {}", host, gai_strerror(error)));
  return {list, freeaddrinfo};
}

InheritedFd open_socket(const addrinfo& address) {
  return InheritedFd(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

Channel between_hosts(InheritedFd socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, SOL_SOCKET, SO_RCVTIMEO, kLongestStall);
  return Channel(std::move(socket));
}

bool read_exactly(int fd, void* into, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = recv(fd, static_cast<char*>(into) + done, size - done, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += static_cast<size_t>(count);
  }
  return true;
}

bool await_event(int fd, int16_t event, std::chrono::microseconds patience) {
  pollfd watched{.fd = fd, .events = event, .revents = 0};
  const timespec limit{.tv_sec = patience.count() / 1'000'000,
                       .tv_nsec = patience.count() % 1'000'000 * 1000};
  return ppoll(&watched, 1, &limit, nullptr) > 0;
}

}  // namespace

std::pair<Channel, Channel> Channel::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a socket pair");
  }
  return {Channel(InheritedFd(ends[0])), Channel(InheritedFd(ends[1]))};
}

Channel Channel::accept_one(const std::string& address, uint16_t port) {
  const Addresses addresses = resolve(address, port);
  const InheritedFd listener = open_socket(*addresses);
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(listener.get(), addresses->ai_addr, addresses->ai_addrlen) == 0 &&
      listen(listener.get(), 1) == 0) {
    InheritedFd client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (client.get() >= 0) return between_hosts(std::move(client));
  }
  const int error = errno;
  throw std::system_error(error, std::generic_category(), fmt::format("cannot listen on port {}", port));
}

Channel Channel::dial(const std::string& host, uint16_t port, std::chrono::duration<double> patience) {
  const Addresses addresses = resolve(host, port);
  const auto deadline = Clock::now() + patience;
  int error = 0;
  do {  // The two commands may be started in either order.
    for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
      InheritedFd socket = open_socket(*address);
      set_option(socket, SOL_SOCKET, SO_SNDTIMEO, kLongestStall);
      if (connect(socket.get(), address->ai_addr, address->ai_addrlen) == 0)
        return between_hosts(std::move(socket));
      error = errno;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  } while (Clock::now() < deadline);
  throw std::system_error(error, std::generic_category(),
                          fmt::format("no `weft check --listen` answers at {} port {}", host, port));
}

// On the wire: a byte each for kind, rank and the number of fields; then each field's size and bytes.
void Channel::send(const Note& note) const {
  std::string bytes{static_cast<char>(note.kind), static_cast<char>(note.rank),
                    static_cast<char>(note.fields.size())};
  for (const std::string& field : note.fields) {
    const uint32_t size = htole32(static_cast<uint32_t>(field.size()));
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
  }
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::send(fd(), bytes.data() + done, bytes.size() - done, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return;
    done += static_cast<size_t>(count);
  }
}

std::optional<Note> Channel::receive() const {
  std::array<uint8_t, 3> head{};
  if (!read_exactly(fd(), head.data(), head.size())) return std::nullopt;
  if (head[0] > static_cast<uint8_t>(Note::Kind::kEnded)) return std::nullopt;
  Note note{static_cast<Note::Kind>(head[0]), head[1], std::vector<std::string>(head[2])};
  for (std::string& field : note.fields) {
    uint32_t size = 0;
    if (!read_exactly(fd(), &size, sizeof size) || le32toh(size) > kLargestField) return std::nullopt;
    field.resize(le32toh(size));
    if (!read_exactly(fd(), field.data(), field.size())) return std::nullopt;
  }
  return note;
}

bool Channel::ready(std::chrono::microseconds patience) const { return await_event(fd(), POLLIN, patience); }

void Channel::hang_up() const { shutdown(fd(), SHUT_WR); }

bool Channel::hung_up(std::chrono::microseconds patience) const {
  return await_event(fd(), POLLRDHUP, patience);
}

}  // namespace weft::check
