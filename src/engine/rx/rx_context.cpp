#include "engine/rx/rx_context.h"

namespace weft {

inline std::optional<AddressTable::Listing> RxContext::listing_of(Peer& peer) const noexcept {
  const AddressTable* table = sinks.bound().sources;
  return table != nullptr ? peer.listing_in(*table) : std::nullopt;
}

void RxContext::report(const OpContext& op_context, Peer& peer, Completion completion) const noexcept {
  const auto listing = listing_of(peer);
  if (listing) completion.source = listing->source;
  const size_t size = completion.entry.len;
  if (!sinks.bound().unknown_source_fails || listing || (op_context.flags & kNoErrorEntry) != 0) {
    return sinks.succeed(op_context, kMessages, completion, size);
  }
  // The data has arrived, so only the entry calls this an error.
  sinks.fail({op_context.context, kUncounted}, kMessages,
             {.completion = completion,
              .cause = {FI_EADDRNOTAVAIL, "the sender is not in the address vector"},
              .sender = peer.address});
  sinks.succeed({op_context.context, op_context.flags | kNoEntry, op_context.observer}, kMessages, completion,
                size);
}

void RxContext::complete(const Receive& receive, Peer& peer, const Envelope& envelope) const noexcept {
  OpContext op_context = receive.op_context;
  Completion completion{{op_context.context, envelope.flags, envelope.size, receive.buffer.data(),
                         envelope.data, envelope.tag}};
  if (receive.releases_buffer()) {
    completion.entry.flags |= FI_MULTI_RECV;
    op_context.flags |= FI_COMPLETION;
  }
  const size_t room = receive.buffer.size();
  if (envelope.bytes() <= room) return report(op_context, peer, completion);
  completion.entry.len = room;
  if (const auto listing = listing_of(peer)) completion.source = listing->source;
  sinks.fail(
      op_context, kMessages,
      {.completion = completion,
       .cause = {FI_ETRUNC, "a message of {} bytes was cut to the {} of its receive", envelope.size, room},
       .overflow = envelope.size - room});
}

void RxContext::describe(const OpContext& op_context, Peer& peer, const Envelope& envelope) const noexcept {
  report({op_context.context, op_context.flags | kUncounted}, peer,
         {{op_context.context, envelope.flags, envelope.size, nullptr, envelope.data, envelope.tag}});
}

}  // namespace weft
