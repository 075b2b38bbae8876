#include "api/objects/endpoint/endpoint_handle.h"

#include <rdma/fi_cm.h>

#include "api/objects/calls/posting.h"
#include "api/objects/endpoint/endpoint_object.h"
#include "api/objects/endpoint/option_values.h"

namespace weft {

// Differs from its original only in its default flags.
class EndpointHandle::Alias final : public EndpointHandle {
 public:
  Alias(EndpointHandle& original, uint64_t flags)
      : EndpointHandle(original.domain(), original.fid.fclass, original.fid.context, &original),
        original_(original) {
    const WorkerLock lock(*this);
    endpoint = original.endpoint;
    owner_ = original.owner_;
    caps_ = original.caps_;
    transmit_flags = original.transmit_flags;
    receive_flags = original.receive_flags;
    flags_for(flags) = flags & kOperationFlags;
    publish(original.tx_, original.receive_queue_);
    original.aliases_.push_back(this);
  }
  ~Alias() override {
    domain().deferred_work().forget(static_cast<EndpointHandle*>(this));
    const WorkerLock lock(*this);
    std::erase(original_->aliases_, this);
  }

  int bind(struct fid* other, uint64_t flags) override { return original_->bind(other, flags); }

 private:
  void enable(Worker& worker) override { original_->enable(worker); }
  MatchQueue* own_receive_queue() override { return original_->own_receive_queue(); }

  Use<EndpointHandle> original_;
};

template <class Result, class... Args, Result (EndpointObject::*kMethod)(Args...)>
struct EndpointHandle::ToOwner<kMethod> {
  template <class Fid>
  static Result call(Fid* handle, Args... args) {
    EndpointHandle& self = from(handle);
    return guarded(self.log(), kSubsystem, [&] { return (self.require_owner().*kMethod)(args...); });
  }
};

EndpointHandle::EndpointHandle(Domain& domain, size_t fid_class, void* context, WorkerMember* companion)
    : Object(fid_class, context, domain.log()), WorkerMember(companion), domain_(domain) {
  static constinit fi_ops_ep endpoint_calls{.size = sizeof endpoint_calls,
                                            .cancel = Entry<&EndpointHandle::cancel>::call,
                                            .getopt = Entry<&EndpointHandle::get_option>::call,
                                            .setopt = Entry<&EndpointHandle::set_option>::call,
                                            .tx_ctx = ToOwner<&EndpointObject::open_transmit_context>::call,
                                            .rx_ctx = ToOwner<&EndpointObject::open_receive_context>::call,
                                            .rx_size_left = Entry<&EndpointHandle::receives_left>::call,
                                            .tx_size_left = Entry<&EndpointHandle::transmits_left>::call};
  static constinit fi_ops_cm connection_calls{.size = sizeof connection_calls,
                                              .setname = ToOwner<&EndpointObject::set_name>::call,
                                              .getname = ToOwner<&EndpointObject::get_name>::call,
                                              .getpeer = ToOwner<&EndpointObject::get_peer>::call,
                                              .connect = ToOwner<&EndpointObject::connect>::call,
                                              .listen = kUnsupported,
                                              .accept = ToOwner<&EndpointObject::accept>::call,
                                              .reject = kUnsupported,
                                              .shutdown = ToOwner<&EndpointObject::shut_down>::call,
                                              .join = ToOwner<&EndpointObject::join_group>::call};
  ops = &endpoint_calls;
  cm = &connection_calls;
  msg = &message_calls;
  tagged = &tagged_calls;
  rma = &rma_calls;
  atomic = &atomic_calls;
  collective = &collective_calls;
}

void EndpointHandle::fail_unusable(const char* side) {
  fail(FI_EOPBADSTATE, "this endpoint is not enabled, or cannot {}", side);
}

// Endpoints that share a receive context share an address vector too, so any of them will do.
Endpoint& EndpointHandle::sharing_endpoint() const {
  RxContext* rx = receive_queue().any_inbox();
  if (rx == nullptr)
    fail(FI_EOPBADSTATE, "a directed receive needs an endpoint to be bound to the shared context");
  return rx->endpoint;
}

EndpointObject& EndpointHandle::require_owner() const {
  if (owner_ == nullptr) fail(FI_ENOSYS, "a shared receive context does not have that call");
  return *owner_;
}

void EndpointHandle::publish(TxContext* tx, MatchQueue* receive_queue) {
  tx_ = tx;
  receive_queue_ = receive_queue;
  for (EndpointHandle* alias : aliases_) alias->publish(tx, receive_queue);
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
  const WorkerLock lock(*this);
  if (command == FI_ENABLE) {
    enable(lock.worker());
    return 0;
  }
  if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) return Object::control(command, argument);
  uint64_t& flags = required(static_cast<uint64_t*>(argument), "the control argument");
  if (command == FI_GETOPSFLAG) {
    flags = flags_for(flags);
  } else {
    flags_for(flags) = flags & kOperationFlags;
  }
  return 0;
}

// A transmit is on its way from the moment it is accepted, so only what still waits can be cancelled.
ssize_t EndpointHandle::cancel(void* context) {
  if (context == nullptr) fail(FI_EINVAL, "an operation without a context cannot be cancelled");
  if (const WorkerLock lock(*this); receive_queue_ != nullptr && receive_queue_->cancel(context)) return 0;
  domain_->deferred_work().cancel_triggered(*this, context);
  return 0;
}

size_t EndpointHandle::largest_message() const {
  return owner_ != nullptr && owner_->type() == FI_EP_DGRAM ? limits::kDatagramSize : limits::kMessageSize;
}

int EndpointHandle::get_option(int level, int name, void* value, size_t* size) {
  const WorkerLock lock(*this);
  if (level != FI_OPT_ENDPOINT) return refuse_option(log(), name);
  switch (name) {
    case FI_OPT_MIN_MULTI_RECV:
      if (own_receive_queue() == nullptr) break;
      return write_option(own_receive_queue()->multi_minimum, value, size);
    case FI_OPT_CM_DATA_SIZE: return write_option(limits::kConnectionDataSize, value, size);
    case FI_OPT_MAX_MSG_SIZE:
    case FI_OPT_MAX_TAGGED_SIZE:
    case FI_OPT_MAX_RMA_SIZE: return write_option(largest_message(), value, size);
    case FI_OPT_MAX_ATOMIC_SIZE: return write_option(limits::kAtomicSize, value, size);
    case FI_OPT_INJECT_MSG_SIZE:
    case FI_OPT_INJECT_TAGGED_SIZE:
    case FI_OPT_INJECT_RMA_SIZE:
    case FI_OPT_INJECT_ATOMIC_SIZE: return write_option(limits::kInjectSize, value, size);
    case FI_OPT_SHARED_MEMORY_PERMITTED:
      if (owner_ == nullptr) break;
      return write_option(owner_->naming().uses_shared_memory(), value, size);
    default: break;
  }
  return refuse_option(log(), name);
}

int EndpointHandle::set_option(int level, int name, const void* value, size_t size) {
  // A smaller limit is a promise by the program, of which no use is made.
  const auto within = [&](size_t limit) {
    if (read_option<size_t>(value, size) > limit) fail(FI_EINVAL, "option {} cannot exceed {}", name, limit);
    return 0;
  };
  const WorkerLock lock(*this);
  if (level != FI_OPT_ENDPOINT) return refuse_option(log(), name);
  switch (name) {
    case FI_OPT_MIN_MULTI_RECV:
      if (own_receive_queue() == nullptr) break;
      own_receive_queue()->multi_minimum = read_option<size_t>(value, size);
      return 0;
    case FI_OPT_MAX_MSG_SIZE:
    case FI_OPT_MAX_TAGGED_SIZE:
    case FI_OPT_MAX_RMA_SIZE: return within(largest_message());
    case FI_OPT_MAX_ATOMIC_SIZE: return within(limits::kAtomicSize);
    case FI_OPT_INJECT_MSG_SIZE:
    case FI_OPT_INJECT_TAGGED_SIZE:
    case FI_OPT_INJECT_RMA_SIZE:
    case FI_OPT_INJECT_ATOMIC_SIZE: return within(limits::kInjectSize);
    case FI_OPT_SHARED_MEMORY_PERMITTED:
      if (owner_ == nullptr) break;
      if (!read_option<bool>(value, size)) owner_->naming().forbid_shared_memory();
      return 0;
    case FI_OPT_CUDA_API_PERMITTED: return read_option<bool>(value, size) ? -FI_EOPNOTSUPP : 0;
    default: break;
  }
  return refuse_option(log(), name);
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
