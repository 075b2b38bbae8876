// The values of fi_getopt and fi_setopt.
#pragma once

#include <cstring>

#include "api/objects/object.h"

namespace weft {

// Programs probe for options, so this is logged as information and not as a warning.
inline int refuse_option(const Log& log, int name) {
  log.info(FI_LOG_EP_CTRL, "this endpoint does not have option {}", name);
  return -FI_ENOPROTOOPT;
}

template <class T>
int write_option(T option, void* value, size_t* size) {
  const size_t room = std::exchange(required(size, "the option's length"), sizeof option);
  if (room < sizeof option) fail(FI_ETOOSMALL, "the option needs {} bytes, not {}", sizeof option, room);
  std::memcpy(&required(static_cast<char*>(value), "the option's value"), &option, sizeof option);
  return 0;
}

template <class T>
T read_option(const void* value, size_t size) {
  if (value == nullptr || size != sizeof(T))
    fail(FI_EINVAL, "the option has {} bytes, not {}", sizeof(T), size);
  return *static_cast<const T*>(value);
}

}  // namespace weft
