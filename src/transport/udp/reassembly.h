#pragma once

#include <vector>

#include "transport/udp/stream_ring.h"
#include "transport/udp/wire.h"

namespace weft::udp {

// The next bytes of a stream, in up to three pieces.
using Delivery = std::array<Bytes, 3>;

// The receiving half of a stream: puts pieces in order and passes each byte on once. Only what arrives
// beyond a gap is copied.
class Reassembly {
 public:
  // The piece must end within kLargestWindow of received(). What it completes lasts until the next call.
  Delivery add(uint64_t offset, Bytes piece);

  // The offset of the first byte that has not arrived.
  [[nodiscard]] uint64_t received() const { return received_; }
  // What is held beyond gaps: sorted, and no two touch.
  [[nodiscard]] std::span<const Range> held() const { return held_; }

  void release_memory() {
    if (held_.empty()) ring_ = {};
  }

 private:
  void hold(uint64_t offset, Bytes piece);

  uint64_t received_ = 0;
  std::vector<Range> held_;
  StreamRing ring_;
};

}  // namespace weft::udp
