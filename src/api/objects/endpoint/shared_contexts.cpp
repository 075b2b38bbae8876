#include "api/objects/endpoint/shared_contexts.h"

#include "api/objects/av/address_vector.h"

namespace weft {

SharedReceiveContext::SharedReceiveContext(Domain& domain, const fi_rx_attr& attr, void* context)
    : EndpointHandle(domain, FI_CLASS_SRX_CTX, context, domain.common_member()), queue_(domain.log()) {
  caps_ = attr.caps | domain.info().caps;
  // Connections have no addresses, so a receive's src_addr means nothing.
  if (domain.info().ep_attr->type == FI_EP_MSG) caps_ &= ~kDirectedCaps;
  receive_flags = attr.op_flags & kOperationFlags;
  queue_->shared = true;
  publish(nullptr, &*queue_);
}

SharedReceiveContext::~SharedReceiveContext() {
  domain().pending_work().forget(static_cast<EndpointHandle*>(this));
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
  static constinit WithXpuSlot<fi_ops_ep> table({.cancel = kUnsupported,
                                                 .getopt = kUnsupported,
                                                 .setopt = kUnsupported,
                                                 .tx_ctx = kUnsupported,
                                                 .rx_ctx = kUnsupported,
                                                 .rx_size_left = kUnsupported,
                                                 .tx_size_left = kUnsupported});
  ops = &table;
}

}  // namespace weft
