#include "api/objects/calls/triggered.h"

#include <rdma/fi_trigger.h>
#include "api/objects/completion/counter_object.h"

namespace weft {

const std::shared_ptr<Counter>& share_counter(Domain& domain, fid_cntr* counter) {
  CounterObject* object = CounterObject::try_from(counter == nullptr ? nullptr : &counter->fid);
  if (object == nullptr || &object->domain() != &domain)
    fail(FI_EINVAL, "the work needs a counter of its own domain");
  domain.unify(*object);
  return object->counter();
}

Triggers::Work work_of(Domain& domain, Postponed operation, fi_deferred_work* request) {
  EndpointHandle& handle = operation.handle;
  if (&handle.domain() != &domain) fail(FI_EINVAL, "the work needs an endpoint of its own domain");
  handle.join(domain);
  const bool receives = (operation.completion_flags & FI_RECV) != 0;
  const auto sinks = [&handle, receives]() -> const CompletionSinks& {
    return receives ? handle.receive_queue().own_sinks() : handle.tx().sinks;
  };
  // A handle that lacks this side is refused now, not when the trigger fires.
  const WorkerLock lock(handle);
  sinks();
  const OpContext op_context{operation.op_context.context, operation.op_context.flags | kUnbounded,
                             operation.op_context.observer};
  const uint64_t flags = operation.completion_flags;
  const Counted counted = (flags & FI_READ) != 0 ? kReads : (flags & FI_WRITE) != 0 ? kWrites : kMessages;
  return {
      .target = &handle,
      .context = request != nullptr ? request : op_context.context,
      .deferred = request != nullptr,
      .start = [start = std::move(operation.start), op_context] { start(op_context); },
      .fail =
          [sinks, op_context, flags, counted](const Failure& cause) {
            sinks().fail(op_context, counted, {.completion = {{op_context.context, flags}}, .cause = cause});
          }};
}

std::shared_ptr<const void> copy_if_injected(uint64_t flags, std::initializer_list<Buffer*> sources) {
  if ((flags & FI_INJECT) == 0) return nullptr;
  const auto copies = std::make_shared<std::vector<HeapBytes>>();
  for (Buffer* source : sources) {
    const size_t size = source->size();
    check_inject_size(size);
    if (size == 0) continue;
    std::byte* const copy = copies->emplace_back(allocate_bytes(size)).get();
    source->read({copy, size});
    *source = Buffer(copy, size);
  }
  return copies;
}

int trigger(Postponed operation) {
  Domain& domain = operation.handle.domain();
  const auto& condition = required(static_cast<fi_triggered_context*>(operation.op_context.context),
                                   "the context of a triggered operation");
  if (condition.event_type != FI_TRIGGER_THRESHOLD)
    fail(FI_ENOSYS, "only FI_TRIGGER_THRESHOLD triggers are offered");
  Counter& counter = *share_counter(domain, condition.trigger.threshold.cntr);
  domain.pending_work().add(counter, condition.trigger.threshold.threshold,
                            work_of(domain, std::move(operation), nullptr));
  return 0;
}

}  // namespace weft
