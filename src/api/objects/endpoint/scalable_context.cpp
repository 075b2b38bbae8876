#include "api/objects/endpoint/scalable_context.h"

namespace weft {

ScalableContext::ScalableContext(EndpointObject& owner, EndpointLane& lane, size_t fid_class, void* context)
    : EndpointHandle(owner.domain(), fid_class, context, &lane), scalable_(owner), lane_(lane) {
  const WorkerLock lock(*this);
  if (std::exchange(taken(), true)) fail(FI_EBUSY, "that context of the scalable endpoint is already open");
  owner_ = &owner;
  endpoint = &lane.engine();
  caps_ = owner.caps();
}

ScalableContext::ScalableContext(EndpointObject& owner, EndpointLane& lane, const fi_tx_attr& attr,
                                 void* context)
    : ScalableContext(owner, lane, FI_CLASS_TX_CTX, context) {
  transmit_flags = attr.op_flags & kOperationFlags;
  const WorkerLock lock(*this);
  if (attr.size != 0) lane.tx()->depth = attr.size;
}

ScalableContext::ScalableContext(EndpointObject& owner, EndpointLane& lane, const fi_rx_attr& attr,
                                 void* context)
    : ScalableContext(owner, lane, FI_CLASS_RX_CTX, context) {
  receive_flags = attr.op_flags & kOperationFlags;
  // The other capabilities change nothing for a program that does not use them.
  if (attr.caps != 0) caps_ &= attr.caps | ~kDirectedCaps;
  const std::optional<size_t> minimum = [&] {
    const WorkerLock lock(owner);
    return owner.chosen_options().multi_receive_minimum;
  }();
  const WorkerLock lock(*this);
  if (minimum) endpoint->rx.queue->multi_minimum = *minimum;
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
    const WorkerLock lock(*this);
    publish_if_enabled();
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
  enabled_ = true;
  publish_if_enabled();
}

void ScalableContext::publish_if_enabled() {
  if (enabled_)
    publish_reporting_sides(receives() ? nullptr : lane_.tx(), receives() ? &endpoint->rx : nullptr);
}

}  // namespace weft
