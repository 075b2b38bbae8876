// The rendezvous protocol, sending side. It carries every message that is not eager: a long one, one with
// FI_MATCH_COMPLETE, and any to a peer that has throttled us. The other side is rx/rendezvous.h.
//
//   1. An RTS carries the envelope. The send then steps aside, and holds up nothing while it waits.
//   2. The peer matches it and answers with a CTS: how many bytes fit, and perhaps a window for direct
//   access.
//   3. The data goes into the window or in kData frames. The send completes with the last frame, or on the
//      peer's acknowledgement of it.
//
// A medium message skips step 2, since the round trip would cost more than the peer's bounce buffer. So does
// one whose endpoint has closed.
#pragma once

#include "engine/tx/eager.h"

namespace weft {

inline Progress advance_rendezvous(TxOperation& send, const Turn& turn) {
  if (send.phase == TxOperation::Phase::kQueued) {
    TxRequest& request = send.request;
    const size_t size = send.source.size();
    const bool pushed =
        may_precede_match(send, turn) && (turn.lingering || size <= turn.link.traits().push_limit);
    request.id = turn.awaiting_cts.unused_id();
    const wire::Rts rts =
        wire::rts(request.space, request.flags | (pushed ? wire::kPushed : wire::kAwaitsCts), request.id,
                  request.tag, request.data, size);
    if (!turn.link.send(wire::encode(rts), {}, pushed)) return Progress::kBlocked;
    if (!pushed) {
      turn.awaiting_cts.add(send);
      return Progress::kAwaitsCts;
    }
    send.begin_streaming(size);
  }
  return stream_data(send, turn);
}

// Also for a write that waits for one.
inline void take_cts(TxOperation& operation, const wire::Cts& cts) {
  if (cts.size > operation.source.size())
    fail(FI_EPROTO, "it asked for {} bytes of a transfer of {}", cts.size, operation.source.size());
  operation.begin_streaming(cts.size, wire::window_of(cts));
}

}  // namespace weft
