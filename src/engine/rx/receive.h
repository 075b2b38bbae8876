// The two halves of a match.
#pragma once

#include "base/event/post_time.h"
#include "engine/completion/op_context.h"
#include "engine/memory/buffer.h"
#include "engine/rx/matching.h"
#include "engine/session/peer.h"
#include "engine/wire/frames.h"

namespace weft {

class RxContext;
class RendezvousReceive;

// What the completion of a receive says about its message.
struct Envelope {
  // The completion flags of a message in `space`.
  static constexpr uint32_t flags_of(Space space) {
    return FI_RECV | (space == Space::kTagged ? FI_TAGGED : FI_MSG);
  }

  // A write that uses up a receive (FI_RX_CQ_DATA) has a size but brings no bytes.
  [[nodiscard]] size_t bytes() const { return (flags & FI_REMOTE_WRITE) != 0 ? 0 : size; }

  uint64_t tag;
  uint64_t data;
  size_t size;
  uint32_t flags;
  Space space;
};

// Shared by a multi-receive buffer and the slices cut from it. The last to end releases the buffer.
struct MultiReceive : Counting<MultiReceive> {
  explicit MultiReceive(size_t minimum) : minimum(std::max<size_t>(minimum, 1)) {}

  size_t minimum;
  bool used = false;
};

struct Receive : Posted {
  Receive(const Selector& selector, const Buffer& buffer, const OpContext& op_context) noexcept
      : Posted(selector),
        op_context{op_context.context, op_context.flags | (op_context.observer != nullptr ? kObserved : 0),
                   op_context.observer},
        buffer(buffer) {}

  [[nodiscard]] bool releases_buffer() const { return multi && multi->use_count() == 1; }

  OpContext op_context;
  Ref<MultiReceive> multi;
  PostTime post_time;
  Buffer buffer;
};

// A message that came before its receive. The data of an eager one follows it in the same allocation.
struct Unexpected : Waiting {
  struct Release {
    void operator()(Unexpected* message) const noexcept;
  };
  using Pointer = std::unique_ptr<Unexpected, Release>;

  static Pointer make(RxContext& inbox, Peer& peer, const Envelope& envelope, Bytes payload);

  [[nodiscard]] PeerId sender() const { return peer->id; }
  [[nodiscard]] uint64_t tag() const { return envelope.tag; }
  [[nodiscard]] Bytes payload() const { return bytes_at(this + 1, arrival ? 0 : envelope.bytes()); }

  RxContext* inbox;
  Ref<Peer> peer;
  Envelope envelope;
  // Only if it was announced.
  Ref<RendezvousReceive> arrival;
  PostTime post_time;
};

}  // namespace weft
