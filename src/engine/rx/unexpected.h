#pragma once

#include "engine/match/waiting_messages.h"
#include "engine/rx/rx_context.h"
#include "engine/transfer/inbound_transfers.h"

namespace weft {

struct Unexpected;

// A message whose data comes apart from its envelope. rendezvous.h has the one kind.
class SplitMessage : public InboundTransfer {
 public:
  // With no receive, the message is discarded.
  virtual void on_matched(Pooled<Receive> receive) noexcept = 0;

  // Set while it waits for a receive.
  Unexpected* unexpected = nullptr;
};

// A message that came before its receive. The data of an eager one follows it in the same allocation.
struct Unexpected : Waiting {
  struct Release {
    void operator()(Unexpected* message) const noexcept {
      message->rx->budget.refund(message->cost());
      if (message->split) message->split->unexpected = nullptr;
      message->~Unexpected();
      operator delete(message);
    }
  };
  using Pointer = std::unique_ptr<Unexpected, Release>;

  // Charges it to the context's budget.
  static Pointer make(RxContext& rx, Peer& peer, const Envelope& envelope, Bytes payload,
                      SplitMessage* split = nullptr) {
    void* storage = operator new(sizeof(Unexpected) + payload.size());
    Pointer message(new (storage) Unexpected{{}, &rx, &peer, envelope, split});
    copy_bytes(static_cast<std::byte*>(storage) + sizeof(Unexpected), payload);
    if (split != nullptr) split->unexpected = message.get();
    rx.budget.spend(message->cost());
    ++rx.unexpected_total;
    return message;
  }

  [[nodiscard]] PeerId sender() const { return peer->id; }
  [[nodiscard]] uint64_t tag() const { return envelope.tag; }
  [[nodiscard]] Bytes payload() const { return bytes_at(this + 1, split ? 0 : envelope.bytes()); }
  [[nodiscard]] size_t cost() const { return split ? wire::kRtsCost : wire::kMessageCost + envelope.bytes(); }

  RxContext* rx;
  Ref<Peer> peer;
  Envelope envelope;
  // Null for an eager message.
  Ref<SplitMessage> split;
  PostTime post_time;
};

}  // namespace weft
