#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <string_view>

namespace weft {

// The address of a Unix socket that is no file, and that vanishes with the socket.
class AbstractName {
 public:
  // The leading zero byte is what makes a name abstract.
  explicit AbstractName(std::string_view name)
      : size_(offsetof(sockaddr_un, sun_path) + 1 +
              name.copy(name_.sun_path + 1, sizeof name_.sun_path - 1)) {}

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name_); }
  [[nodiscard]] socklen_t size() const { return size_; }

 private:
  sockaddr_un name_{.sun_family = AF_UNIX};
  socklen_t size_;
};

}  // namespace weft
