#include "api/objects/completion/counter_object.h"

#include "base/event/idleness.h"

namespace weft {
namespace {

Counter::Unit unit_of(const fi_cntr_attr& attr) {
  if (attr.flags != 0) fail(FI_EINVAL, "a counter takes no flags");
  if (attr.events == FI_CNTR_EVENTS_COMP) return Counter::Unit::kOperations;
  if (attr.events == FI_CNTR_EVENTS_BYTES) return Counter::Unit::kBytes;
  fail(FI_EINVAL, "a counter cannot count events of kind {}", static_cast<int>(attr.events));
}

}  // namespace

template <class Change>
int CounterObject::change(Change compute) {
  const WorkerLock lock(*this);
  Values values{counter_->value(), counter_->errors()};
  compute(values);
  const bool has_triggers = counter_->has_alarm();
  counter_->set(values.first, values.second);
  // What this fires goes before whatever the program posts next.
  if (has_triggers) lock.worker().progress();
  return 0;
}

CounterObject::CounterObject(Domain& domain, const fi_cntr_attr& attr, void* context)
    : Object(FI_CLASS_CNTR, context, domain.log()),
      BlockingWait(domain.common_member()),
      WaitSetMember(*this, attr.wait_obj, attr.wait_set),
      counter_(std::make_shared<Counter>(unit_of(attr))),
      domain_(domain) {
  static constinit WithXpuSlot<fi_ops_cntr> table(
      {.read = [](fid_cntr* self) { return from(self).read().first; },
       .readerr = [](fid_cntr* self) { return from(self).read().second; },
       .add = [](fid_cntr* self,
                 uint64_t n) { return from(self).change([n](Values& values) { values.first += n; }); },
       .set = [](fid_cntr* self,
                 uint64_t n) { return from(self).change([n](Values& values) { values.first = n; }); },
       .wait = Entry<&CounterObject::wait_for>::call,
       .adderr = [](fid_cntr* self,
                    uint64_t n) { return from(self).change([n](Values& values) { values.second += n; }); },
       .seterr = [](fid_cntr* self,
                    uint64_t n) { return from(self).change([n](Values& values) { values.second = n; }); }});
  ops = &table;
  enter_set();
}

CounterObject::~CounterObject() {
  leave_set();
  domain_->pending_work().forget(counter_.get());
  stop();
}

CounterObject::Values CounterObject::read() {
  Values values;
  {
    const WorkerLock lock(*this);
    lock.worker().progress();
    values = {counter_->value(), counter_->errors()};
    if (!lock.worker().should_yield()) return values;
  }
  Idleness::of_this_thread().yield();
  return values;
}

// Programs wait on counters that they opened with FI_WAIT_NONE, and nothing is lost by letting them.
int CounterObject::wait_for(uint64_t threshold, int timeout) {
  uint64_t errors_before = 0;
  {
    const WorkerLock lock(*this);
    if (counter_->value() >= threshold) return 0;
    errors_before = counter_->errors();
  }
  int result = -FI_ETIMEDOUT;
  const auto ready = [&] {
    if (counter_->errors() != errors_before) result = -FI_EAVAIL;
    if (counter_->value() >= threshold) result = 0;
    return result != -FI_ETIMEDOUT;
  };
  for (const Deadline deadline(timeout); wait(deadline, ready) == Outcome::kInterrupted;) {
  }
  return result;
}

int CounterObject::control(int command, void* argument) {
  if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) return control_waiting(command, argument);
  uint64_t& flags = required(static_cast<uint64_t*>(argument), "the control argument");
  (command == FI_GETOPSFLAG ? flags : operation_flags_) = command == FI_GETOPSFLAG ? operation_flags_ : flags;
  return 0;
}

bool CounterObject::changed_since(uint64_t& seen) const {
  return std::exchange(seen, counter_->changes()) != counter_->changes();
}

bool CounterObject::has_news(uint64_t& seen) {
  const WorkerLock lock(*this);
  lock.worker().progress();
  return changed_since(seen);
}

bool CounterObject::prepare_sleep() {
  return BlockingWait::prepare_sleep([this] { return changed_since(slept_on_); });
}

}  // namespace weft
