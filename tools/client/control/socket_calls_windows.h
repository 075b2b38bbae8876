#pragma once

#include "client/control/socket_calls.h"

namespace weft::tools {

// As socket_pair(). The second end can stand for a standard stream, since none of its calls may overlap.
std::pair<InheritedFd, InheritedFd> stream_pair();

}  // namespace weft::tools
