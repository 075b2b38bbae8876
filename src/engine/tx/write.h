// The write protocol, initiator's side. The other side is rma/write.h.
//
//   1. A short write is one frame. A long one sends its segments first, and then its data in kData frames.
//   2. One that is long enough for direct access waits in between for a CTS with the target's window. It
//      stays at the head of its queue meanwhile, since nothing may overtake a write.
//   3. It completes on the target's acknowledgement, or fails with the target's refusal.
#pragma once

#include "engine/tx/turn.h"

namespace weft {

inline Pooled<TxOperation> prepare_write(TxContext& tx, const RemoteAccess& access) {
  Pooled<TxOperation> write =
      tx.begin(TxOperation::Kind::kWrite, access.op_context, access.completion_flags());
  write->request.flags = data_flag_of(access.op_context);
  write->request.data = access.data;
  write->set_remote(access.remote, access.local.size());
  write->set_source(access.local);
  return write;
}

inline Progress advance_write(TxOperation& write, const Turn& turn) {
  if (write.phase == TxOperation::Phase::kQueued) {
    TxRequest& request = write.request;
    if (write.fits_one_frame(turn.link))
      return send_whole(write, turn.link,
                        wire::encode(wire::write(request.flags, 0, request.data, write.segments())));

    const bool unsolicited = turn.lingering || write.source.size() < turn.link.traits().direct_from;
    request.id = turn.awaiting_cts.unused_id();
    const auto header = wire::write(request.flags | (unsolicited ? wire::kUnsolicited : wire::kAwaitsCts),
                                    request.id, request.data, write.segments());
    if (!send_first_frame(write, turn, wire::encode(header), unsolicited)) return Progress::kBlocked;
    if (!unsolicited) {
      turn.awaiting_cts.add(write);
      return Progress::kAwaitsCts;
    }
    write.begin_streaming(write.source.size());
  }
  return stream_data(write, turn);
}

}  // namespace weft
