#pragma once

#include <rdma/fi_errno.h>

#include <array>
#include <bit>

#include "transport/link.h"

namespace weft {

static_assert(std::endian::native == std::endian::little, "structs go on the wire as they are");

// The first bytes on a stream socket. Their layout never changes.
struct Preamble {
  std::array<char, 4> magic{'W', 'E', 'F', 'T'};
  uint32_t version = kWireVersion;
};

inline void check_preamble(Bytes bytes) {
  if (bytes.size() < sizeof(Preamble) || load<Preamble>(bytes.data()).magic != Preamble{}.magic) {
    fail(FI_EPROTO, "the peer does not speak Weft's protocol (a stock libfabric cannot talk to Weft)");
  }
  if (const uint32_t version = load<Preamble>(bytes.data()).version; version != kWireVersion) {
    fail(FI_EPROTO, "the peer speaks wire version {} and this library speaks {}", version, kWireVersion);
  }
}

}  // namespace weft
