// The rendezvous protocol, sending side. It carries every message that is not eager: a long one, one with
// FI_MATCH_COMPLETE, and any to a peer that has throttled us. The other side is rx/rendezvous.h.
//
//   1. An RTS carries the envelope. The send then steps aside, and holds up nothing while it waits.
//   2. The peer matches it and answers with a CTS: how many bytes fit, and perhaps a window for direct
//      access.
//   3. The data goes into the window or in kData frames. The send completes with the last frame, or on the
//      peer's acknowledgement of it.
//
// Where the link allows, the RTS also offers the buffer, so that the receiver can pull the data while our
// program computes. Step 3 then carries only what is left.
//
// Device memory is offered by its handle instead (transfer/by_handle.h).
//
// A medium message goes unsolicited: it skips step 2, since the round trip would cost more than the peer's
// bounce buffer. So does one that a closed endpoint has copied. Its data goes in frames, and never by
// Link::push().
#pragma once

#include "engine/tx/eager.h"
#include "transport/thresholds.h"

namespace weft {

// A short message waits for its CTS only under a throttle or for FI_MATCH_COMPLETE, and is not worth an
// offer.
inline std::optional<Window> offer_source(TxOperation& send, const Turn& turn) {
  if (turn.lingering || send.borrows_source() || !send.source.is_plain() ||
      send.source.size() <= turn.link.traits().unsolicited_limit)
    return std::nullopt;
  if (DirectReads* reads = turn.link.direct_reads()) {
    send.offer = reads->offer(send.source.plain_bytes());
    return send.offer ? std::optional(send.offer->window()) : std::nullopt;
  }
  // Closing withdraws the source, which can break the connection. It must not do so for a message that is
  // still to be delivered, or on a link that would end.
  if (!send.exposed_source && send.source.size() > kLargestCopied && turn.link.survives_breaks())
    send.exposed_source = turn.link.expose_source(send.source.plain_bytes());
  return send.exposed_source ? std::optional(send.exposed_source->window()) : std::nullopt;
}

inline bool is_unsolicited(const TxOperation& send, const Turn& turn) {
  const size_t size = send.source.size();
  const bool fits_link = size <= turn.link.traits().unsolicited_limit;
  const bool short_enough = size <= kLargestCopied ? fits_link || turn.lingering : fits_link && turn.invited;
  return short_enough && may_precede_match(send, turn) && !turn.credit.denies(size);
}

inline Progress advance_rendezvous(TxOperation& send, const Turn& turn) {
  if (send.phase == TxOperation::Phase::kQueued) {
    TxRequest& request = send.request;
    const size_t size = send.source.size();
    const bool unsolicited = is_unsolicited(send, turn);
    request.id = turn.awaiting_cts.unused_id();
    const wire::Rts rts =
        wire::rts(request.space, request.flags | (unsolicited ? wire::kUnsolicited : wire::kAwaitsCts),
                  request.id, request.tag, request.data, size);
    const std::optional<Window> source = unsolicited ? std::nullopt : offer_source(send, turn);
    const bool sent = source ? turn.link.send(wire::encode(wire::with_source(rts, *source)), {}, false)
                             : send_first_frame(send, turn, wire::encode(rts), unsolicited);
    if (!sent) return send.offer.reset(), Progress::kBlocked;
    if (!unsolicited) {
      turn.awaiting_cts.add(send);
      return Progress::kAwaitsCts;
    }
    // An earlier attempt may have offered it, before the link had room.
    send.exposed_source.reset();
    send.begin_streaming(size);
  }
  return stream_data(send, turn);
}

// Also for a write that waits for one.
inline void take_cts(TxOperation& operation, Link& link, const wire::Cts& cts) {
  if (cts.size > operation.source.size())
    fail(FI_EPROTO, "it asked for {} bytes of a transfer of {}", cts.size, operation.source.size());
  if (operation.exposed_source) {
    operation.exposed_source->on_filled();
    // The receive has completed, so its program may be gone before it could answer again.
    if ((cts.base.flags & wire::kLast) != 0) {
      link.count_direct(operation.source.size(), 0);
      operation.wants_answer = false;
    } else {
      operation.exposed_source.reset();
    }
  }
  const auto [end, being_pulled] =
      operation.offer ? operation.offer->take_back() : SourceOffer::Remainder{cts.size, false};
  if (operation.offer) link.count_direct(operation.source.size() - end, 0);
  // All that was pulled has been delivered.
  if (operation.offer && end == 0) operation.wants_answer = false;
  operation.begin_streaming(std::min<size_t>(cts.size, end),
                            being_pulled ? std::nullopt : wire::window_of(cts));
  // Once the source has been copied, the program may have changed what the receiver was reading.
  if ((cts.base.flags & wire::kCopied) != 0 && !operation.owns_source) [[unlikely]] {
    operation.chunks_out->skip_data();
    link.count_direct(cts.size, 0);
    device_traffic::count(device_traffic::Path::kSentByHandle, cts.size);
  }
}

}  // namespace weft
