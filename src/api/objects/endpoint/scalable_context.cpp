#include "api/objects/endpoint/scalable_context.h"

namespace weft {

ScalableContext::ScalableContext(EndpointObject& owner, EndpointLane& lane, size_t fid_class,
                                 uint64_t default_flags, void* context)
    : EndpointHandle(owner.domain(), fid_class, context, &lane), scalable_(owner), lane_(lane) {
  const WorkerLock lock(*this);
  if (std::exchange(taken(), true)) fail(FI_EBUSY, "that context of the scalable endpoint is already open");
  owner_ = &owner;
  endpoint = &lane.engine();
  caps_ = owner.caps();
  (receives() ? receive_flags : transmit_flags) = default_flags & kOperationFlags;
}

ScalableContext::~ScalableContext() {
  domain().pending_work().forget(static_cast<EndpointHandle*>(this));
  const WorkerLock lock(*this);
  receives() ? endpoint->close_rx() : endpoint->sessions().close_context(*lane_.tx());
  taken() = false;
}

int ScalableContext::bind(struct fid* other, uint64_t flags) {
  // A context has one side, so a completion queue needs no flag to say which.
  if (CompletionQueueObject::try_from(other) != nullptr) flags |= receives() ? FI_RECV : FI_TRANSMIT;
  if (bindings_.bind(*this, other, flags, receives() ? nullptr : &lane_.tx()->sinks,
                     receives() ? &endpoint->rx.sinks : nullptr)) {
    return 0;
  }
  // Some programs repeat the binding of the address vector on each context.
  if (other != nullptr && scalable_->address_vector() != nullptr &&
      other == &scalable_->address_vector()->fid)
    return 0;
  return scalable_->bind(other, flags);
}

void ScalableContext::enable() {
  scalable_->enable();
  const WorkerLock lock(*this);
  publish(receives() ? nullptr : lane_.tx(), own_receive_queue());
}

}  // namespace weft
