// The eager protocol, sending side. A short message leaves whole in one frame, whether or not its receive has
// been posted. It completes when the link has taken it, or on the peer's acknowledgement if its completion
// level asks for that. The other side is rx/eager.h.
#pragma once

#include "engine/tx/turn.h"

namespace weft {

// The completion levels that need the target's answer on every kind of link.
inline constexpr uint64_t kAnsweredLevels = FI_DELIVERY_COMPLETE | FI_COMMIT_COMPLETE;

[[gnu::always_inline]] inline bool send_wants_answer(const Link& link, uint64_t flags) {
  return (flags & kAnsweredLevels) != 0 ||
         ((flags & FI_TRANSMIT_COMPLETE) != 0 && !link.traits().sent_means_transmitted);
}

[[gnu::always_inline]] inline wire::Eager eager_header(const Send& send, bool wants_answer) {
  return wire::eager(send.space, data_flag_of(send.op_context) | (wants_answer ? wire::kWantsAnswer : 0),
                     send.tag, send.data);
}

// Whether a send is eager or a rendezvous is decided only when its turn comes.
inline Pooled<TxOperation> prepare_send(TxContext& tx, const Link& link, const Send& send,
                                        const Buffer& source) {
  Pooled<TxOperation> operation =
      tx.begin(TxOperation::Kind::kSend, send.op_context, send.completion_flags());
  operation->wants_answer = send_wants_answer(link, send.op_context.flags);
  TxRequest& request = operation->request;
  request.flags = data_flag_of(send.op_context);
  request.space = send.space;
  request.data = send.data;
  request.tag = send.tag;
  operation->set_source(source);
  return operation;
}

// Whether its data may leave before the message has been matched.
inline bool may_precede_match(const TxOperation& send, const Turn& turn) {
  return !turn.throttled && (send.op_context.flags & FI_MATCH_COMPLETE) == 0;
}

inline bool is_eager(const TxOperation& send, const Turn& turn) {
  return send.phase == TxOperation::Phase::kQueued && send.fits_one_frame(turn.link) &&
         may_precede_match(send, turn);
}

inline Progress send_eager(const TxOperation& send, Link& link) {
  const TxRequest& request = send.request;
  const uint8_t flags = request.flags | (send.wants_answer ? wire::kWantsAnswer : 0);
  return send_whole(send, link, wire::encode(wire::eager(request.space, flags, request.tag, request.data)));
}

}  // namespace weft
