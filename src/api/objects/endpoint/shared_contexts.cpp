#include "api/objects/endpoint/shared_contexts.h"

#include "api/objects/calls/posting.h"
#include "api/objects/endpoint/endpoint_object.h"

namespace weft {

ScalableContext::ScalableContext(EndpointObject& owner, TxContext* tx, RxContext* rx, uint64_t default_flags,
                                 bool& taken, void* context)
    : EndpointHandle(owner.domain(), rx != nullptr ? FI_CLASS_RX_CTX : FI_CLASS_TX_CTX, context, &owner),
      scalable_(owner),
      transmit_side_(tx),
      receive_side_(rx),
      taken_(taken) {
  const WorkerLock lock(*this);
  if (taken) fail(FI_EBUSY, "that context of the scalable endpoint is already open");
  taken = true;
  owner_ = &owner;
  endpoint = &owner.engine();
  caps_ = owner.caps();
  (rx != nullptr ? receive_flags : transmit_flags) = default_flags & kOperationFlags;
}

ScalableContext::~ScalableContext() {
  domain().deferred_work().forget(static_cast<EndpointHandle*>(this));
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
  if (other != nullptr && owner_->address_vector() != nullptr && other == &owner_->address_vector()->fid)
    return 0;
  return owner_->bind(other, flags);
}

void ScalableContext::enable(Worker& worker) {
  owner_->open(worker);
  publish(transmit_side_, own_receive_queue());
}

SharedReceiveContext::SharedReceiveContext(Domain& domain, const fi_rx_attr& attr, void* context)
    : EndpointHandle(domain, FI_CLASS_SRX_CTX, context, domain.common_member()), queue_(domain.log()) {
  caps_ = attr.caps | domain.info().caps;
  receive_flags = attr.op_flags & kOperationFlags;
  queue_->shared = true;
  publish(nullptr, &*queue_);
}

SharedReceiveContext::~SharedReceiveContext() {
  domain().deferred_work().forget(static_cast<EndpointHandle*>(this));
  const WorkerLock lock(*this);
  queue_.reset();
}

int SharedReceiveContext::bind(struct fid* other, uint64_t flags) {
  if (bindings_.bind(*this, other, flags, nullptr, &queue_->sinks)) return 0;
  // The endpoints bring the address vector.
  if (AddressVector::try_from(other) != nullptr) return 0;
  fail(FI_EINVAL, "that kind of object cannot be bound to a shared receive context");
}

SharedTransmitContext::SharedTransmitContext(Domain& domain, void* context)
    : Object(FI_CLASS_STX_CTX, context, domain.log()), domain_(domain) {
  static constinit fi_ops_ep table{.size = sizeof table,
                                   .cancel = kUnsupported,
                                   .getopt = kUnsupported,
                                   .setopt = kUnsupported,
                                   .tx_ctx = kUnsupported,
                                   .rx_ctx = kUnsupported,
                                   .rx_size_left = kUnsupported,
                                   .tx_size_left = kUnsupported};
  ops = &table;
}

}  // namespace weft
