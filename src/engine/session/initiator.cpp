#include "engine/session/initiator.h"

#include "engine/tx/atomic.h"
#include "engine/tx/read.h"
#include "engine/tx/write.h"

namespace weft {
namespace {

// However full the transmit queue is, each session may have this many operations, or the whole depth if that
// is less. So a peer that has stopped cannot keep the program from reaching the others.
constexpr size_t kOperationsAssuredToEachSession = 64;

void check_size(size_t size, uint64_t flags) {
  if ((flags & FI_INJECT) != 0) check_inject_size(size);
  if (size > limits::kMessageSize) fail(FI_EMSGSIZE, "{} bytes are more than one operation can move", size);
}

bool has_room(const TxContext& tx, const Session& session, const OpContext& op_context) {
  if (!tx.full() || (op_context.flags & kUnbounded) != 0) return true;
  const size_t assured = std::min(tx.depth, kOperationsAssuredToEachSession);
  return session.queue().count_operations_of(tx, assured) < assured;
}

}  // namespace

bool Initiator::post(TxContext& tx, const Send& send, const Buffer& source) {
  check_size(source.size(), send.op_context.flags);
  if (datagrams_ != nullptr) return datagrams_->post(tx, send, source);
  Session& session = sessions_.session_to(send.destination);
  if (!has_room(tx, session, send.op_context)) return false;
  session.submit(prepare_send(tx, session.link(), send, source));
  return true;
}

bool Initiator::post(TxContext& tx, const RemoteAccess& access) {
  const bool reads = access.direction == RemoteAccess::Direction::kRead;
  check_size(access.local.size(), reads ? 0 : access.op_context.flags);
  Session& session = sessions_.session_to(access.destination);
  if (!has_room(tx, session, access.op_context)) return false;
  session.submit(reads ? prepare_read(tx, access) : prepare_write(tx, access));
  return true;
}

bool Initiator::post(TxContext& tx, const AtomicUpdate& update) {
  check_atomic(update);
  Session& session = sessions_.session_to(update.destination);
  if (!has_room(tx, session, update.op_context)) return false;
  session.submit(prepare_atomic(tx, update));
  return true;
}

}  // namespace weft
