#pragma once

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/failure.h"

namespace weft {

// Memory, descriptors or room to watch them have run out. Other failures of discovery only mean that
// something is not on offer, but these must reach the program. With -FI_ENODATA it would settle for a worse
// provider, or conclude that there is none.
inline constexpr std::array kShortages{ENOMEM, ENOBUFS, EMFILE, ENFILE, ENOSPC};

inline bool is_shortage(const Failure& failure) {
  return std::ranges::find(kShortages, failure.code()) != kShortages.end();
}

inline bool lacks_descriptors(const Failure& failure) {
  return failure.code() == EMFILE || failure.code() == ENFILE;
}

}  // namespace weft
