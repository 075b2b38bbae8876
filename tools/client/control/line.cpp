#include "client/control/line.h"

#include <rdma/fi_errno.h>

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
  if (!send_all(socket_, message)) throw HangUp();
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
    if (!await(Awaited::kInput, patience_))
      fail(FI_ETIMEDOUT, "the other side said nothing for {:g} s", patience_.count());
    const size_t got = receive_some(socket_, static_cast<char*>(bytes) + done, size - done);
    if (got == 0) throw HangUp();
    done += got;
  }
}

bool Line::await(Awaited awaited, Seconds limit) const {
  pollfd watch = poll_entry(socket_.get(), awaited);
  int ready = 0;
  while ((ready = poll_sockets({&watch, 1}, std::chrono::ceil<std::chrono::milliseconds>(limit))) < 0) {
    if (socket_errno() != EINTR) fail_errno("waiting on the control line");
  }
  return ready > 0;
}

void Line::hang_up() { shut_down(socket_, Direction::kBoth); }

bool Line::readable() const { return await(Awaited::kInput, {}); }

bool Line::hung_up() const { return await(Awaited::kHangUp, {}); }

}  // namespace weft::tools
