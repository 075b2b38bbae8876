#include "engine/rx/rx_context.h"

#include "engine/rx/match_queue.h"

namespace weft {

fi_addr_t Inbox::source_of(Peer& peer) const noexcept {
  if (sources == nullptr) return FI_ADDR_NOTAVAIL;
  if (const uint64_t epoch = sources->epoch(); peer.listing_epoch != epoch) {
    peer.listing = sources->find(peer.id);
    peer.listing_epoch = epoch;
  }
  return peer.listing ? peer.listing->source : FI_ADDR_NOTAVAIL;
}

void Inbox::report(const Terms& terms, Peer& peer, Completion completion) noexcept {
  completion.source = source_of(peer);
  const size_t size = completion.entry.len;
  if (!unknown_source_fails || peer.listing || (terms.flags & kNoErrorEntry) != 0) {
    return reporter.succeed(terms, kMessages, completion, size);
  }
  // The data has arrived, so only the entry calls this an error.
  reporter.fail({terms.context, kUncounted}, kMessages,
                {.completion = completion,
                 .cause = {FI_EADDRNOTAVAIL, "the sender is not in the address vector"},
                 .sender = peer.address});
  reporter.succeed({terms.context, terms.flags | kNoEntry, terms.observer}, kMessages, completion, size);
}

void Inbox::complete(const Receive& receive, Peer& peer, const Envelope& envelope) noexcept {
  Terms terms = receive.terms;
  Completion completion{
      {terms.context, envelope.flags, envelope.size, receive.buffer.data(), envelope.data, envelope.tag}};
  if (receive.releases_buffer()) {
    completion.entry.flags |= FI_MULTI_RECV;
    terms.flags |= FI_COMPLETION;
  }
  const size_t room = receive.buffer.size();
  if (envelope.bytes() <= room) return report(terms, peer, completion);
  completion.entry.len = room;
  completion.source = source_of(peer);
  reporter.fail(
      terms, kMessages,
      {.completion = completion,
       .cause = {FI_ETRUNC, "a message of {} bytes was cut to the {} of its receive", envelope.size, room},
       .overflow = envelope.size - room});
}

void Inbox::describe(const Terms& terms, Peer& peer, const Envelope& envelope) noexcept {
  report({terms.context, terms.flags | FI_COMPLETION | kUncounted}, peer,
         {{terms.context, envelope.flags, envelope.size, nullptr, envelope.data, envelope.tag}});
}

void Inbox::report_remote_data(Peer& peer, uint32_t kind, uint64_t data, const Grant& grant) {
  const uint32_t flags = kind | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
  const size_t size = grant.memory.size();
  if (remote_data_takes_receive) {
    queue->deliver(*this, peer, {0, data, size, flags, Space::kPlain}, {});
  } else {
    report({nullptr, FI_COMPLETION | kUncounted}, peer,
           {{nullptr, flags, size, grant.memory.data(), data, 0}});
  }
}

void fail_receive(const Reporter& reporter, const Receive& receive, Space space,
                  const Failure& cause) noexcept {
  const uint64_t flags = Envelope::flags_of(space) | (receive.releases_buffer() ? FI_MULTI_RECV : 0);
  reporter.fail(
      receive.terms, kMessages,
      {.completion = {{receive.terms.context, flags, 0, receive.buffer.data(), 0, receive.selector.tag}},
       .cause = cause});
}

}  // namespace weft
