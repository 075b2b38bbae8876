#include "base/os/epoll.h"

#include <algorithm>
#include <cerrno>

#include "base/failure.h"

namespace weft {

Epoll::Epoll() : fd_(epoll_create1(EPOLL_CLOEXEC), "cannot create an epoll instance") {}

void Epoll::watch(int fd, uint32_t events, void* cookie) const {
  epoll_event event{.events = events, .data = {.ptr = cookie}};
  if (epoll_ctl(fd_.get(), EPOLL_CTL_MOD, fd, &event) == 0) return;
  if (errno != ENOENT || epoll_ctl(fd_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    fail_errno("cannot watch a descriptor");
  }
}

void Epoll::forget(int fd) const noexcept { epoll_ctl(fd_.get(), EPOLL_CTL_DEL, fd, nullptr); }

std::span<epoll_event> Epoll::wait(std::span<epoll_event> room, int milliseconds) const noexcept {
  return room.first(
      std::max(0, epoll_wait(fd_.get(), room.data(), static_cast<int>(room.size()), milliseconds)));
}

}  // namespace weft
