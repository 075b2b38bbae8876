#pragma once

#include <cerrno>

#include "base/failure.h"

namespace weft {

// Whether memory, descriptors or room to watch them have run out. Other failures of discovery only mean that
// something is not on offer, but these must reach the program. With -FI_ENODATA it would settle for a worse
// provider, or conclude that there is none.
inline bool is_shortage(const Failure& failure) {
  const int code = failure.code();
  return code == ENOMEM || code == ENOBUFS || code == EMFILE || code == ENFILE || code == ENOSPC;
}

inline bool lacks_descriptors(const Failure& failure) {
  return failure.code() == EMFILE || failure.code() == ENFILE;
}

}  // namespace weft
