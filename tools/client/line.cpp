#include "client/line.h"

#include <poll.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/failure.h"

namespace weft::tools {
namespace {

constexpr uint32_t kLongestMessage = 1 << 20;
constexpr std::chrono::seconds kConnectLimit{5};

[[noreturn]] void fail_as_stranger() {
  fail(FI_EINVAL, "the other side is another program, or another version of this one");
}

}  // namespace

std::pair<Line, Line> Line::pair() {
  auto [one, other] = socket_pair();
  return {Line(std::move(one)), Line(std::move(other))};
}

Line Line::connect(const std::string& host, uint16_t port, int family, uint16_t source_port) {
  return Line(dial(host, port, family, kConnectLimit, source_port));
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

}  // namespace weft::tools
