#include "check/runner/note_socket.h"

#include <endian.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "client/control_socket.h"

namespace weft::check {
namespace {

constexpr uint32_t kLargestField = 1U << 20;
// A note is written whole, so a reader that waits this long in the middle of one has lost its peer.
constexpr timeval kLongestStall{.tv_sec = 30, .tv_usec = 0};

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

std::pair<NoteSocket, NoteSocket> NoteSocket::pair() {
  auto [one, other] = tools::socket_pair();
  return {NoteSocket(std::move(one)), NoteSocket(std::move(other))};
}

NoteSocket NoteSocket::between_hosts(tools::InheritedFd socket) {
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &kLongestStall, sizeof kLongestStall);
  return NoteSocket(std::move(socket));
}

// On the wire: a byte each for kind, rank and the number of fields; then each field's size and bytes.
void NoteSocket::send(const Note& note) const {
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

std::optional<Note> NoteSocket::receive() const {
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

bool NoteSocket::ready(std::chrono::microseconds patience) const {
  return await_event(fd(), POLLIN, patience);
}

void NoteSocket::hang_up() const { shutdown(fd(), SHUT_WR); }

bool NoteSocket::hung_up(std::chrono::microseconds patience) const {
  return await_event(fd(), POLLRDHUP, patience);
}

}  // namespace weft::check
