#include "api/objects/endpoint/endpoint_handle.h"

namespace weft {

// Differs from its original only in its default flags.
class EndpointHandle::Alias final : public EndpointHandle {
 public:
  // `original` may be an alias itself.
  Alias(EndpointHandle& original, uint64_t flags)
      : EndpointHandle(original.domain(), original.fid.fclass, original.fid.context, &original),
        original_(original.unaliased()) {
    const WorkerLock lock(*this);
    static_cast<fid_ep&>(*this) = static_cast<const fid_ep&>(original);  // for its ops tables
    endpoint = original.endpoint;
    owner_ = original.owner_;
    caps_ = original.caps_;
    transmit_flags = original.transmit_flags;
    receive_flags = original.receive_flags;
    flags_for(flags) = flags & kOperationFlags;
    publish(original.tx_, original.receive_queue_);
    original_->aliases_.push_back(this);
  }
  ~Alias() override {
    const WorkerLock lock(*this);
    std::erase(original_->aliases_, this);
  }

  EndpointHandle& unaliased() override { return *original_; }
  int bind(struct fid* other, uint64_t flags) override { return original_->bind(other, flags); }

 private:
  void enable() override { original_->enable(); }
  MatchQueue* own_receive_queue() override { return original_->own_receive_queue(); }

  Use<EndpointHandle> original_;
};

EndpointHandle::EndpointHandle(Domain& domain, size_t fid_class, void* context, WorkerMember* companion)
    : Object(fid_class, context, domain.log()), WorkerMember(companion), domain_(domain) {}

void EndpointHandle::fail_unusable(const char* side) {
  fail(FI_EOPBADSTATE,
       "this endpoint cannot {}: it is not enabled, lacks that side, or has no queue or counter for it",
       side);
}

SourceResolver& EndpointHandle::source_resolver() const {
  // Endpoints that share a receive context share an address vector too, so any of them will do.
  RxContext* rx = endpoint != nullptr ? &endpoint->rx : receive_queue().any_context();
  if (rx == nullptr)
    fail(FI_EOPBADSTATE, "a directed receive needs an endpoint to be bound to the shared context");
  return *rx->resolver;
}

void EndpointHandle::publish(TxContext* tx, MatchQueue* receive_queue) {
  tx_ = tx;
  receive_queue_ = receive_queue;
  for (EndpointHandle* alias : aliases_) alias->publish(tx, receive_queue);
}

void EndpointHandle::publish_reporting_sides(TxContext* tx, RxContext* rx) {
  publish(tx != nullptr && has_sinks(*tx) ? tx : nullptr,
          rx != nullptr && has_sinks(*rx) ? rx->queue : nullptr);
}

uint64_t& EndpointHandle::flags_for(uint64_t sides) {
  sides &= FI_TRANSMIT | FI_RECV;
  if (sides != FI_TRANSMIT && sides != FI_RECV)
    fail(FI_EINVAL, "the flags must include FI_TRANSMIT or FI_RECV, and not both");
  return sides == FI_TRANSMIT ? transmit_flags : receive_flags;
}

int EndpointHandle::control(int command, void* argument) {
  if (command == FI_ALIAS) {
    const auto& alias = required(static_cast<struct fi_alias*>(argument), "the control argument");
    struct fid*& result = required(alias.fid, "the pointer for the alias");
    result = &(new Alias(*this, alias.flags))->fid;
    return 0;
  }
  if (command == FI_ENABLE) {
    enable();
    return 0;
  }
  const WorkerLock lock(*this);
  if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) return Object::control(command, argument);
  uint64_t& flags = required(static_cast<uint64_t*>(argument), "the control argument");
  if (command == FI_GETOPSFLAG) {
    flags = flags_for(flags);
  } else {
    flags_for(flags) = flags & kOperationFlags;
  }
  return 0;
}

ssize_t EndpointHandle::cancel(void* context) {
  if (context == nullptr) fail(FI_EINVAL, "an operation without a context cannot be cancelled");
  {
    const WorkerLock lock(*this);
    if (receive_queue_ != nullptr && receive_queue_->cancel(context)) return 0;
    if (tx_ != nullptr && endpoint->sessions().cancel(*tx_, context)) return 0;
  }
  domain_->pending_work().cancel(&unaliased(), context);
  return 0;
}

ssize_t EndpointHandle::receives_left() {
  const WorkerLock lock(*this);
  std::ignore = receive_queue();
  return limits::kDepth;
}

ssize_t EndpointHandle::transmits_left() {
  const WorkerLock lock(*this);
  return static_cast<ssize_t>(tx().room());
}

}  // namespace weft
