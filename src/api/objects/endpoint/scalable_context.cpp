#include "api/objects/endpoint/scalable_context.h"

namespace weft {

ScalableContext::ScalableContext(EndpointObject& owner, const ContextSlot& slot, uint64_t default_flags,
                                 void* context)
    : EndpointHandle(owner.domain(), slot.rx != nullptr ? FI_CLASS_RX_CTX : FI_CLASS_TX_CTX, context, &owner),
      scalable_(owner),
      transmit_side_(slot.tx),
      receive_side_(slot.rx),
      taken_(slot.taken) {
  const WorkerLock lock(*this);
  if (taken_) fail(FI_EBUSY, "that context of the scalable endpoint is already open");
  taken_ = true;
  owner_ = &owner;
  endpoint = &owner.engine();
  caps_ = owner.caps();
  (slot.rx != nullptr ? receive_flags : transmit_flags) = default_flags & kOperationFlags;
}

ScalableContext::~ScalableContext() {
  domain().pending_work().forget(static_cast<EndpointHandle*>(this));
  const WorkerLock lock(*this);
  endpoint->close_context(receive_side_ != nullptr ? receive_side_->sinks : transmit_side_->sinks);
  if (receive_side_ != nullptr && !receive_side_->queue->shared) {
    const Failure closed(FI_ECANCELED, "its context was closed");
    for (const Space space : {Space::kPlain, Space::kTagged})
      receive_side_->queue->fail_receives(space, kAnyPeer, closed);
  }
  taken_ = false;
}

int ScalableContext::bind(struct fid* other, uint64_t flags) {
  // A context has one side, so a completion queue needs no flag to say which.
  if (CompletionQueueObject::try_from(other) != nullptr)
    flags |= receive_side_ != nullptr ? FI_RECV : FI_TRANSMIT;
  if (bindings_.bind(*this, other, flags, transmit_side_ != nullptr ? &transmit_side_->sinks : nullptr,
                     receive_side_ != nullptr ? &receive_side_->sinks : nullptr)) {
    return 0;
  }
  // Some programs repeat the binding of the address vector on each context.
  if (other != nullptr && scalable_->address_vector() != nullptr &&
      other == &scalable_->address_vector()->fid)
    return 0;
  return scalable_->bind(other, flags);
}

void ScalableContext::enable(Worker& worker) {
  scalable_->open(worker);
  publish(transmit_side_, own_receive_queue());
}

}  // namespace weft
