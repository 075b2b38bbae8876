#pragma once

#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <optional>
#include <string>

#include "base/os/descriptor.h"

namespace weft {

// A socket that only puts questions to the kernel. If it cannot be opened, each question fails.
inline Descriptor query_socket(int family) {
  const int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  return fd >= 0 ? Descriptor(fd, "socket") : Descriptor();
}

// Asks about interfaces through a socket, since /sys shows the namespace that mounted it rather than ours.
class InterfaceRequests {
 public:
  // `data` is for a request whose answer does not fit in an ifreq.
  std::optional<ifreq> ask(const std::string& interface, unsigned long code, void* data = nullptr) const {
    ifreq request{};
    interface.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = static_cast<char*>(data);
    return ioctl(socket_.get(), code, &request) == 0 ? std::optional(request) : std::nullopt;
  }

 private:
  Descriptor socket_ = query_socket(AF_INET);
};

}  // namespace weft
