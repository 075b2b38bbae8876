// Operations that start when a counter reaches a threshold.
#pragma once

#include <rdma/fi_trigger.h>

#include <functional>
#include "api/objects/endpoint/endpoint_handle.h"

namespace weft {

// An operation that has been checked and copied, and can be started later under its handle's lock.
struct Postponed {
  EndpointHandle& handle;
  OpContext op_context;
  uint64_t completion_flags;
  std::function<void(const OpContext&)> start;
};

// With FI_INJECT the program has its buffers back at once. Each of `sources` is then redirected to a copy,
// which lasts as long as the result.
std::shared_ptr<const void> copy_if_injected(uint64_t flags, std::initializer_list<Buffer*> sources);

// FI_TRIGGER. The operation's context is a fi_triggered_context, which says when it starts.
int trigger(Postponed operation);

// Unifies the domain, since the counter may now start work on any endpoint. Throws unless it is the domain's.
const std::shared_ptr<Counter>& share_counter(Domain& domain, fid_cntr* counter);
// `request` is null for FI_TRIGGER.
Triggers::Work work_of(Domain& domain, Postponed operation, fi_deferred_work* request);

}  // namespace weft
