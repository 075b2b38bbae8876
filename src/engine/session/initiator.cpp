// Turns a program's request into a Transmit on the right session.
#include "engine/endpoint/endpoint.h"

namespace weft {
namespace {

using Kind = TxOperation::Kind;

void check_size(size_t size, uint64_t flags) {
  if ((flags & FI_INJECT) != 0 && size > limits::kInjectSize) {
    fail(FI_EMSGSIZE, "{} bytes cannot be injected; the limit is {}", size, limits::kInjectSize);
  }
  if (size > limits::kMessageSize) fail(FI_EMSGSIZE, "{} bytes are more than one operation can move", size);
}

// The segments may offer more room than the local buffer needs; the rest of them is left alone.
[[gnu::always_inline]] inline void append_segments(TxOperation& operation, const Segments& segments,
                                                   size_t size) {
  size_t left = size;
  for (wire::Segment segment : segments) {
    segment.size = std::min<size_t>(segment.size, left);
    left -= segment.size;
    operation.append_header(segment);
  }
  if (left != 0)
    fail(FI_EINVAL, "the local buffer has {} bytes but the remote one only {}", size, size - left);
}

// One frame is cheaper than one for each piece.
void set_source(TxOperation& operation, const Buffer& source) {
  operation.source = source;
  if (!source.contiguous() && source.size() <= kGuaranteedPayload) operation.copy_source();
}

}  // namespace

bool Endpoint::post(TxContext& tx, const Send& send, const Buffer& source) {
  check_size(source.size(), send.op_context.flags);
  if (outlet_ != nullptr) return outlet_->post(tx, send, source);
  Session& session = channel_to(send.destination);
  Pooled<TxOperation> operation = tx.begin(Kind::kSend, send.op_context, completion_flags(send));
  if (!operation) return false;
  operation->wants_answer = wants_answer(session, send.op_context.flags);
  const wire::Message message = header_of(send, operation->wants_answer);
  operation->append_header(message);
  operation->header_size = message.size();
  set_source(*operation, source);
  session.submit(std::move(operation));
  return true;
}

bool Endpoint::post(TxContext& tx, const RemoteAccess& access) {
  const bool reads = access.direction == RemoteAccess::Direction::kRead;
  check_size(access.local.size(), reads ? 0 : access.op_context.flags);
  Session& session = channel_to(access.destination);
  Pooled<TxOperation> operation =
      tx.begin(reads ? Kind::kRead : Kind::kWrite, access.op_context, FI_RMA | (reads ? FI_READ : FI_WRITE));
  if (!operation) return false;
  const wire::BaseHeader base = lead_of(reads ? wire::Kind::kRead : wire::Kind::kWrite, access.destination,
                                        access.op_context.flags, access.remote.size());
  if (reads) {
    operation->append_header(wire::Read{base});
    operation->result = access.local;
    operation->landing.emplace(access.local.size());
  } else {
    operation->append_header(wire::Write{base, access.data});
    set_source(*operation, access.local);
  }
  append_segments(*operation, access.remote, access.local.size());
  session.submit(std::move(operation));
  return true;
}

bool Endpoint::post(TxContext& tx, const AtomicUpdate& update) {
  const bool fetches = update.form != arithmetic::Form::kPlain;
  const size_t size = update.op == FI_ATOMIC_READ ? update.result.size() : update.operand.size();
  if (size > limits::kAtomicSize)
    fail(FI_EMSGSIZE, "an atomic operation covers at most {} bytes, not {}", limits::kAtomicSize, size);
  if ((fetches && update.result.size() < size) ||
      (update.form == arithmetic::Form::kCompare && update.compare.size() != size)) {
    fail(FI_EINVAL, "the operand, compare and result buffers of an atomic operation differ in length");
  }
  Session& session = channel_to(update.destination);
  Pooled<TxOperation> operation = tx.begin(fetches ? Kind::kFetchingAtomic : Kind::kAtomic, update.op_context,
                                           FI_ATOMIC | (fetches ? FI_READ : FI_WRITE));
  if (!operation) return false;
  operation->append_header(wire::make_atomic(
      lead_of(wire::Kind::kAtomic, update.destination, update.op_context.flags, update.remote.size()),
      update.data, static_cast<uint16_t>(update.form), update.op, update.datatype));
  append_segments(*operation, update.remote, size);
  operation->source = update.operand;
  if (update.compare.size() != 0 || !update.operand.contiguous()) operation->copy_source(update.compare);
  if (fetches) {
    operation->result.append(update.result, 0, size);
    operation->landing.emplace(size);
  }
  session.submit(std::move(operation));
  return true;
}

}  // namespace weft
