#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <span>

#include "base/os/descriptor.h"

namespace weft {

// An epoll instance. It is readable while any of its members is ready, so instances nest.
class Epoll {
 public:
  Epoll();

  // Adds `fd`, or changes how it is watched.
  void watch(int fd, uint32_t events, void* cookie = nullptr) const;
  void forget(int fd) const noexcept;
  // The leading part of `room` that was filled. A negative time waits for ever.
  [[nodiscard]] std::span<epoll_event> wait(std::span<epoll_event> room, int milliseconds) const noexcept;
  [[nodiscard]] int descriptor() const { return fd_.get(); }

 private:
  Descriptor fd_;
};

}  // namespace weft
