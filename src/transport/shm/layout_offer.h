// How the two ends of a link agree on the layout of their segment.
//
// The dialer writes to the segment before the acceptor has seen it, so agreement may not take a round trip.
// Hence a new version only adds to the one before, and the dialer uses no more than its oldest version has
// until it sees the acceptor's offer in the segment. From then on both use the newest version and the
// features that both know. A change that is not an addition starts a range of its own.
#pragma once

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdint>

#include "base/failure.h"

namespace weft::shm {

inline constexpr uint16_t kOldestLayout = 2;
inline constexpr uint16_t kNewestLayout = 2;

// Bits that a library does not know are ignored.
enum Feature : uint32_t { kCrossMemoryAttach = 1 << 0 };

// All zeros means that a side has made no offer yet.
struct alignas(uint64_t) LayoutOffer {
  uint16_t oldest;
  uint16_t newest;
  uint32_t features;
};

inline constexpr LayoutOffer offer_with(uint32_t features) {
  return {kOldestLayout, kNewestLayout, features};
}

// Throws unless this library knows one of the peer's versions.
inline void check_offer(const LayoutOffer& theirs) {
  if (std::max(theirs.oldest, kOldestLayout) <= std::min(theirs.newest, kNewestLayout)) return;
  fail(FI_EPROTO, "the peer knows shm layout versions {} to {} and this library knows {} to {}",
       theirs.oldest, theirs.newest, kOldestLayout, kNewestLayout);
}

}  // namespace weft::shm
