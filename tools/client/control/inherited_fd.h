#pragma once

#include <utility>

namespace weft::tools {

// Owns a descriptor that, unlike the library's Descriptor, still works in a forked child. On Windows it is a
// socket.
class InheritedFd {
 public:
  explicit InheritedFd(int fd = -1) : fd_(fd) {}
  InheritedFd(InheritedFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  InheritedFd& operator=(InheritedFd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~InheritedFd();

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace weft::tools
