#include "api/objects/calls/deferred_work.h"

#include "api/objects/calls/posting.h"
#include "api/objects/completion/counter_object.h"

namespace weft {
namespace {

EndpointHandle& handle_of(fid_ep* endpoint) {
  return required(EndpointHandle::try_from(endpoint == nullptr ? nullptr : &endpoint->fid),
                  "the work's endpoint");
}

Postponed postpone(const fi_deferred_work& work) {
  using arithmetic::Form;
  using Direction = RemoteAccess::Direction;
  required(work.op.msg, "the work's operation");
  const auto& op = work.op;
  switch (work.op_type) {
    case FI_OP_RECV:
      return postpone_receive(handle_of(op.msg->ep), Space::kPlain, as_tagged(op.msg->msg), op.msg->flags);
    case FI_OP_SEND:
      return postpone_send(handle_of(op.msg->ep), Space::kPlain, as_tagged(op.msg->msg), op.msg->flags);
    case FI_OP_TRECV:
      return postpone_receive(handle_of(op.tagged->ep), Space::kTagged, op.tagged->msg, op.tagged->flags);
    case FI_OP_TSEND:
      return postpone_send(handle_of(op.tagged->ep), Space::kTagged, op.tagged->msg, op.tagged->flags);
    case FI_OP_READ:
      return postpone(handle_of(op.rma->ep), access_of(Direction::kRead, op.rma->msg, op.rma->flags));
    case FI_OP_WRITE:
      return postpone(handle_of(op.rma->ep), access_of(Direction::kWrite, op.rma->msg, op.rma->flags));
    case FI_OP_ATOMIC:
      return postpone(handle_of(op.atomic->ep),
                      update_of(Form::kPlain, op.atomic->msg, {}, {}, op.atomic->flags));
    case FI_OP_FETCH_ATOMIC: {
      const fi_op_fetch_atomic& fetch = *op.fetch_atomic;
      return postpone(
          handle_of(fetch.ep),
          update_of(Form::kFetch, fetch.msg, {}, {fetch.fetch.msg_iov, fetch.fetch.iov_count}, fetch.flags));
    }
    case FI_OP_COMPARE_ATOMIC: {
      const fi_op_compare_atomic& swap = *op.compare_atomic;
      return postpone(handle_of(swap.ep),
                      update_of(Form::kCompare, swap.msg, {swap.compare.msg_iov, swap.compare.iov_count},
                                {swap.fetch.msg_iov, swap.fetch.iov_count}, swap.flags));
    }
    default: fail(FI_ENOSYS, "there is no deferred operation {}", static_cast<int>(work.op_type));
  }
}

}  // namespace

DeferredWork::~DeferredWork() {
  const WorkerLock lock(domain_);
  triggers_.reset();
}

CounterObject& DeferredWork::enlist(fid_cntr* counter) {
  CounterObject* object = CounterObject::try_from(counter == nullptr ? nullptr : &counter->fid);
  if (object == nullptr || &object->domain() != &domain_)
    fail(FI_EINVAL, "the work needs a counter of its own domain");
  domain_.unify(*object);
  return *object;
}

void DeferredWork::add(CounterObject& counter, uint64_t threshold, Triggers::Work work) {
  const WorkerLock lock(domain_);
  if (!triggers_) triggers_.emplace(lock.worker());
  triggers_->add(*counter.counter(), threshold, std::move(work));
}

size_t DeferredWork::remove_if(const std::function<bool(const Counter&, const Triggers::Work&)>& chosen,
                               const Failure* cause) noexcept {
  const WorkerLock lock(domain_);
  return triggers_ ? triggers_->remove_if(chosen, cause) : 0;
}

Triggers::Work DeferredWork::work_of(Postponed operation, void* context) {
  EndpointHandle& handle = operation.handle;
  if (&handle.domain() != &domain_) fail(FI_EINVAL, "the work needs an endpoint of its own domain");
  handle.join(domain_);
  const bool receives = (operation.completion_flags & FI_RECV) != 0;
  const auto sinks = [&handle, receives]() -> const CompletionSinks& {
    return receives ? handle.receive_queue().own_sinks() : handle.tx().sinks;
  };
  // A handle that cannot do this is refused now, not when the trigger fires.
  const WorkerLock lock(handle);
  sinks();
  const OpContext op_context{operation.op_context.context, operation.op_context.flags | kUnbounded,
                             operation.op_context.observer};
  const uint64_t flags = operation.completion_flags;
  const Counted counted = (flags & FI_READ) != 0 ? kReads : (flags & FI_WRITE) != 0 ? kWrites : kMessages;
  return {
      .target = &handle,
      .context = context,
      .start = [start = std::move(operation.start), op_context] { start(op_context); },
      .fail =
          [sinks, op_context, flags, counted](const Failure& cause) {
            sinks().fail(op_context, counted, {.completion = {{op_context.context, flags}}, .cause = cause});
          }};
}

int DeferredWork::trigger(Postponed operation) {
  void* const context = operation.op_context.context;
  const auto& condition =
      required(static_cast<fi_triggered_context*>(context), "the context of a triggered operation");
  if (condition.event_type != FI_TRIGGER_THRESHOLD)
    fail(FI_ENOSYS, "only FI_TRIGGER_THRESHOLD triggers are offered");
  CounterObject& counter = enlist(condition.trigger.threshold.cntr);
  add(counter, condition.trigger.threshold.threshold, work_of(std::move(operation), context));
  return 0;
}

Triggers::Work DeferredWork::counter_work(fi_deferred_work& work) {
  if (work.completion_cntr != nullptr)
    fail(FI_EINVAL, "a deferred counter operation has no completion counter");
  const fi_op_cntr& change = required(work.op.cntr, "the work's operation");
  Counter* counter = enlist(change.cntr).counter().get();
  return {.target = counter,
          .context = &work,
          .start =
              [counter, value = change.value, adds = work.op_type == FI_OP_CNTR_ADD] {
                counter->set(adds ? counter->value() + value : value, counter->errors());
              },
          .fail = [](const Failure& /*cause*/) {}};
}

int DeferredWork::queue(fi_deferred_work& work) {
  CounterObject& trigger = enlist(work.triggering_cntr);
  if (work.op_type == FI_OP_CNTR_SET || work.op_type == FI_OP_CNTR_ADD) {
    add(trigger, work.threshold, counter_work(work));
    return 0;
  }
  Postponed operation = postpone(work);
  operation.op_context.flags |=
      kUncounted | ((operation.op_context.flags & FI_COMPLETION) == 0 ? kNoEntry : 0);
  if (work.completion_cntr != nullptr) {
    const std::shared_ptr<Counter>& counter = enlist(work.completion_cntr).counter();
    const WorkerLock lock(domain_);
    completion_counters_.insert(counter);
    operation.op_context.observer = counter.get();
  }
  add(trigger, work.threshold, work_of(std::move(operation), &work));
  return 0;
}

int DeferredWork::cancel(fi_deferred_work& work) {
  if (remove_if([&](const Counter&, const Triggers::Work& queued) { return queued.context == &work; }) == 0) {
    fail(FI_ENOENT, "that work is not queued; it may have started");
  }
  return 0;
}

int DeferredWork::flush(const fi_deferred_work* like) {
  const Counter* only = like != nullptr && like->triggering_cntr != nullptr
                            ? enlist(like->triggering_cntr).counter().get()
                            : nullptr;
  remove_if(
      [&](const Counter& counter, const Triggers::Work&) { return only == nullptr || &counter == only; });
  return 0;
}

void DeferredWork::cancel_triggered(const EndpointHandle& handle, void* context) noexcept {
  const Failure cause(FI_ECANCELED, "the triggered operation was cancelled");
  remove_if([&](const Counter&,
                const Triggers::Work& work) { return work.target == &handle && work.context == context; },
            &cause);
}

void DeferredWork::forget(const void* target) noexcept {
  remove_if([&](const Counter&, const Triggers::Work& work) { return work.target == target; });
  const Failure cause(FI_ECANCELED, "the counter that was to trigger it was closed");
  remove_if([&](const Counter& counter, const Triggers::Work&) { return &counter == target; }, &cause);
}

}  // namespace weft
