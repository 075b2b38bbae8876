// The atomic protocol, initiator's side. The other side is rma/atomic.h.
//
//   1. One frame carries the segments, the operands and any comparands.
//   2. A plain atomic completes on the target's acknowledgement. One that fetches or compares completes with
//      a kResult that holds the old values, as a read does. Either fails with the target's refusal.
#pragma once

#include "engine/tx/turn.h"

namespace weft {

inline void check_atomic(const AtomicUpdate& update) {
  const size_t size = update.size();
  if (size > limits::kAtomicSize)
    fail(FI_EMSGSIZE, "an atomic operation covers at most {} bytes, not {}", limits::kAtomicSize, size);
  if ((update.fetches() && update.result.size() < size) ||
      (update.form == arithmetic::Form::kCompare && update.compare.size() != size)) {
    fail(FI_EINVAL, "the operand, compare and result buffers of an atomic operation differ in length");
  }
}

inline Pooled<TxOperation> prepare_atomic(TxContext& tx, const AtomicUpdate& update) {
  using Kind = TxOperation::Kind;
  Pooled<TxOperation> atomic = tx.begin(update.fetches() ? Kind::kFetchingAtomic : Kind::kAtomic,
                                        update.op_context, update.completion_flags());
  TxRequest& request = atomic->request;
  request.flags = data_flag_of(update.op_context);
  request.data = update.data;
  request.what = wire::atomic_op(static_cast<uint16_t>(update.form), update.op, update.datatype);
  atomic->set_remote(update.remote, update.size());
  atomic->source = update.operand;
  if (update.compare.size() != 0 || !update.operand.is_plain()) atomic->copy_source(update.compare);
  if (update.fetches()) {
    atomic->result.append(update.result, 0, update.size());
    atomic->chunks_in.emplace(update.size());
  }
  return atomic;
}

inline Progress send_atomic(const TxOperation& atomic, Link& link) {
  const TxRequest& request = atomic.request;
  return send_whole(atomic, link,
                    wire::encode(wire::atomic(request.flags, request.data, request.what, atomic.segments())));
}

}  // namespace weft
