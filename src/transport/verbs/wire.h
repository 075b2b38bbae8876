// What two verbs links say to each other.
#pragma once

#include <cstdint>

#include "transport/preamble.h"

namespace weft::verbs {

// The private data of a connection request, and of its acceptance or rejection.
struct Hello {
  Preamble preamble;
  // Packets that the other side may send at once. 0 in a rejection.
  uint32_t credits = 0;
  // How many of them it may keep while it is idle; the rest are a loan.
  uint32_t own_credits = 0;
};

// One RDMA send is a packet: this header, then any number of frames.
struct PacketHeader {
  // New credits for the receiver of this packet.
  uint16_t granted;
  // Credits that the sender was lent, and gives up.
  uint16_t repaid;
  // Whether the sender has more packets than credits.
  uint32_t starved;
};

// Followed by the frame's header and payload, padded to a multiple of 8 bytes.
struct FramePrefix {
  uint32_t header_size;
  uint32_t payload_size;
};

constexpr size_t frame_size(size_t header, size_t payload) {
  return sizeof(FramePrefix) + header + round_up(payload, 8);
}

inline constexpr size_t kPacketSize =
    round_up(sizeof(PacketHeader) + frame_size(kMaxHeader, kGuaranteedPayload), 64);

}  // namespace weft::verbs
