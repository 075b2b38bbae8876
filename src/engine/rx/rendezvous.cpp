#include "engine/rx/rendezvous.h"

#include "engine/endpoint/endpoint.h"
#include "engine/rma/target.h"
#include "transport/thresholds.h"

namespace weft {

RendezvousReceive::RendezvousReceive(Session& session, RxContext& inbox, const Envelope& envelope,
                                     const wire::BaseHeader& base)
    : session_(&session),
      inbox_(inbox),
      peer_(&session.peer()),
      envelope_(envelope),
      id_(base.id),
      needs_fetch_((base.flags & wire::kPushed) == 0),
      landing_(envelope.size) {}

RendezvousReceive::~RendezvousReceive() {
  if (bounce_) inbox_.budget.refund(envelope_.size);
}

void RendezvousReceive::match(Pooled<Receive> receive) noexcept {
  receive_ = std::move(receive);
  if (session_ == nullptr) return complete();
  if (!std::exchange(needs_fetch_, false)) return;
  session_->attempt([&] {
    const size_t wanted = receive_ ? std::min(envelope_.size, receive_->buffer.size()) : 0;
    session_->fetch(id_, wanted, landing_.expose(session_->link(), destination(), wanted));
  });
}

Buffer RendezvousReceive::destination() {
  // A sender that closes pushes what it had only announced.
  if (waiting_ != nullptr && !bounce_) {
    if (envelope_.size > kLargestPush)
      fail(FI_EPROTO, "it pushed a message of {} bytes unasked", envelope_.size);
    bounce_ = allocate_bytes(envelope_.size);
    needs_fetch_ = false;
    inbox_.budget.spend(envelope_.size);
    session_->note_buffered(envelope_.size);
  }
  if (bounce_) return {bounce_.get(), envelope_.size};
  return receive_ ? receive_->buffer : Buffer();
}

std::byte* RendezvousReceive::place_for(size_t size) { return landing_.place_for(destination(), size); }

void RendezvousReceive::take(const wire::Chunk& chunk, Bytes payload) {
  landing_.take(destination(), chunk, payload);
}

wire::Refusal RendezvousReceive::finish() {
  landing_.require(std::min(envelope_.size, destination().size()));
  session_ = nullptr;
  complete();
  return lost_ ? wire::Refusal::kNoSuchContext : wire::Refusal::kNone;
}

// A collective belongs to the endpoint, and goes on.
bool RendezvousReceive::let_go(const CompletionSinks& sinks, const Failure& cause) noexcept {
  if (!receive_ || &sinks != &inbox_.sinks || envelope_.space == Space::kCollective) return true;
  if (!landing_.let_go(session_->link())) return false;
  lost_ = true;
  const Pooled<Receive> receive = std::move(receive_);
  fail_receive(inbox_.queue->own_sinks(), *receive, envelope_.space, cause);
  return true;
}

void RendezvousReceive::complete() noexcept {
  const Pooled<Receive> receive = std::move(receive_);
  if (!receive) return;
  if (lost_) {
    return fail_receive(
        inbox_.sinks, *receive, envelope_.space,
        {FI_ECONNRESET, "the sender of the claimed message went away before its data was fetched"});
  }
  if (bounce_) receive->buffer.write(0, Bytes(bounce_.get(), envelope_.size));
  inbox_.complete(*receive, *peer_, envelope_);
}

void RendezvousReceive::abandon(const Failure* cause) noexcept {
  landing_.withdraw();
  session_ = nullptr;
  lost_ = true;
  const Pooled<Receive> receive = std::move(receive_);
  if (receive && cause != nullptr) fail_receive(inbox_.sinks, *receive, envelope_.space, *cause);
  // The receive belongs to the shared context, which lives on.
  if (receive && cause == nullptr && inbox_.endpoint.closing() && inbox_.queue->shared &&
      envelope_.space != Space::kCollective) {
    fail_receive(inbox_.queue->own_sinks(), *receive, envelope_.space,
                 {FI_ECONNABORTED, "the endpoint that its message was coming through was closed"});
  }
  if (waiting_ != nullptr) inbox_.queue->withdraw(*waiting_);
}

LongWrite::LongWrite(Session& session, RxContext* inbox, const wire::Write& write, size_t size,
                     const Grant& grant, wire::Refusal refusal)
    : session_(session), inbox_(inbox), write_(write), grant_(grant), refusal_(refusal), landing_(size) {
  if ((write.base.flags & wire::kAwaitsCts) == 0) return;
  const size_t wanted = destination().size();
  session.fetch(write.base.id, wanted, landing_.expose(session.link(), destination(), wanted));
}

const TargetMemory& LongWrite::destination() {
  static const TargetMemory nowhere;
  const Grant* grant = grant_.get();
  if (grant == nullptr && refusal_ == wire::Refusal::kNone) refusal_ = wire::Refusal::kRegionClosed;
  return refusal_ == wire::Refusal::kNone ? grant->memory : nowhere;
}

void LongWrite::withdraw_if_closed() noexcept {
  if (grant_.get() == nullptr) landing_.withdraw();
}

std::byte* LongWrite::place_for(size_t size) { return landing_.place_for(destination(), size); }

void LongWrite::take(const wire::Chunk& chunk, Bytes payload) {
  const TargetMemory& memory = destination();
  // The sender of a refused write may rightly report bytes that it pushed before the region closed.
  if (refusal_ == wire::Refusal::kNone) landing_.take(memory, chunk, payload);
}

wire::Refusal LongWrite::finish() {
  landing_.require(destination().size());
  if (const Grant* grant = grant_.get(); grant != nullptr && refusal_ == wire::Refusal::kNone) {
    report_written(*inbox_, session_.peer(), FI_RMA, write_.base, write_.data, *grant);
  }
  return refusal_;
}

}  // namespace weft
