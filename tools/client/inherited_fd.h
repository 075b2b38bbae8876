#pragma once

#include <unistd.h>

#include <utility>

namespace weft::tools {

// Owns a descriptor that, unlike the library's Descriptor, still works in a forked child.
class InheritedFd {
 public:
  explicit InheritedFd(int fd = -1) : fd_(fd) {}
  InheritedFd(InheritedFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  InheritedFd& operator=(InheritedFd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~InheritedFd() {
    if (fd_ >= 0) close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace weft::tools
