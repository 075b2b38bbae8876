// For the per-system files of the transports.
#pragma once

#include <sys/socket.h>

#include "transport/sockets.h"

namespace weft {

int get_option(int socket, int level, int name);
void set_option(int socket, int level, int name, int value);

// Makes `value` the only control message of `message`, whose msg_control has room for it.
template <class T>
void set_control(msghdr& message, int level, int type, const T& value) {
  message.msg_controllen = CMSG_SPACE(sizeof value);
  auto* control = static_cast<cmsghdr*>(message.msg_control);
  control->cmsg_len = CMSG_LEN(sizeof value);
  control->cmsg_level = level;
  control->cmsg_type = type;
  std::memcpy(CMSG_DATA(control), &value, sizeof value);
}

}  // namespace weft
