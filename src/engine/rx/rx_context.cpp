#include "engine/rx/rx_context.h"

#include "engine/rx/match_queue.h"

namespace weft {

fi_addr_t RxContext::source_of(Peer& peer) const noexcept {
  if (sources == nullptr) return FI_ADDR_NOTAVAIL;
  if (const uint64_t epoch = sources->epoch(); peer.listing_epoch != epoch) {
    peer.listing = sources->find(peer.id);
    peer.listing_epoch = epoch;
  }
  return peer.listing ? peer.listing->source : FI_ADDR_NOTAVAIL;
}

void RxContext::report(const OpContext& op_context, Peer& peer, Completion completion) noexcept {
  completion.source = source_of(peer);
  const size_t size = completion.entry.len;
  if (!unknown_source_fails || peer.listing || (op_context.flags & kNoErrorEntry) != 0) {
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

void RxContext::complete(const Receive& receive, Peer& peer, const Envelope& envelope) noexcept {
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
  completion.source = source_of(peer);
  sinks.fail(
      op_context, kMessages,
      {.completion = completion,
       .cause = {FI_ETRUNC, "a message of {} bytes was cut to the {} of its receive", envelope.size, room},
       .overflow = envelope.size - room});
}

void RxContext::describe(const OpContext& op_context, Peer& peer, const Envelope& envelope) noexcept {
  report({op_context.context, op_context.flags | FI_COMPLETION | kUncounted}, peer,
         {{op_context.context, envelope.flags, envelope.size, nullptr, envelope.data, envelope.tag}});
}

void RxContext::report_remote_data(Peer& peer, uint32_t kind, uint64_t data, const Grant& grant) {
  const uint32_t flags = kind | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
  const size_t size = grant.memory.size();
  if (remote_data_takes_receive) {
    queue->deliver(*this, peer, {0, data, size, flags, Space::kPlain}, {});
  } else {
    report({nullptr, FI_COMPLETION | kUncounted}, peer,
           {{nullptr, flags, size, grant.memory.data(), data, 0}});
  }
}

void fail_receive(const CompletionSinks& sinks, const Receive& receive, Space space,
                  const Failure& cause) noexcept {
  const uint64_t flags = Envelope::flags_of(space) | (receive.releases_buffer() ? FI_MULTI_RECV : 0);
  sinks.fail(
      receive.op_context, kMessages,
      {.completion = {{receive.op_context.context, flags, 0, receive.buffer.data(), 0, receive.selector.tag}},
       .cause = cause});
}

}  // namespace weft
