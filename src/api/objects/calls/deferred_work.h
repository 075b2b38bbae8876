#pragma once

#include <rdma/fi_trigger.h>

#include <memory>
#include <optional>
#include <set>

#include "engine/completion/triggers.h"

namespace weft {

class CounterObject;
class Domain;
class EndpointHandle;

// An operation that has been checked and copied, and can be started later under its handle's lock.
struct Postponed {
  EndpointHandle& handle;
  OpContext op_context;
  uint64_t completion_flags;
  std::function<void(const OpContext&)> start;
};

// A domain's triggered operations and its deferred work queue. Using either unifies the domain, since any
// counter may then start work on any endpoint.
class DeferredWork {
 public:
  explicit DeferredWork(Domain& domain) : domain_(domain) {}
  ~DeferredWork();

  // FI_TRIGGER. The operation's context says when.
  int trigger(Postponed operation);
  int queue(fi_deferred_work& work);
  int cancel(fi_deferred_work& work);
  // With `like`, only the work that waits for its triggering counter.
  int flush(const fi_deferred_work* like);

  // No lock may be held for any of these calls.
  void cancel_triggered(const EndpointHandle& handle, void* context) noexcept;
  void forget(const void* target) noexcept;

 private:
  CounterObject& enlist(fid_cntr* counter);
  size_t remove_if(const std::function<bool(const Counter&, const Triggers::Work&)>& chosen,
                   const Failure* cause = nullptr) noexcept;
  void add(CounterObject& counter, uint64_t threshold, Triggers::Work work);
  Triggers::Work work_of(Postponed operation, void* context);
  Triggers::Work counter_work(fi_deferred_work& work);

  Domain& domain_;
  // Guarded by the domain's lock, as is the next.
  std::optional<Triggers> triggers_;
  // Operations may still complete into these.
  std::set<std::shared_ptr<Counter>> completion_counters_;
};

}  // namespace weft
