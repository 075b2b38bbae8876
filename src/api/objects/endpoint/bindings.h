#pragma once

#include <vector>

#include "api/objects/completion/completion_queue_object.h"
#include "api/objects/completion/counter_object.h"
#include "api/objects/endpoint/endpoint_handle.h"

namespace weft {

inline void require_domain(const auto& object, const Domain& domain) {
  if (&object.domain() != &domain) fail(FI_EDOMAIN, "the object belongs to another domain");
}

// The completion queues and counters that are bound to a handle.
class Bindings {
 public:
  // False if `other` is neither. A handle that lacks a side passes null for its sinks. Counters may be
  // bound at any time, as OpenSHMEM does after enabling.
  bool bind(EndpointHandle& handle, struct fid* other, uint64_t flags, CompletionSinks* transmit,
            CompletionSinks* receive);

 private:
  void bind_queue(CompletionQueueObject& queue, uint64_t flags, CompletionSinks* transmit,
                  CompletionSinks* receive, void* endpoint_context);
  void bind_counter(CounterObject& counter, uint64_t flags, CompletionSinks* transmit,
                    CompletionSinks* receive);

  std::vector<Use<CompletionQueueObject>> queues_;
  std::vector<Use<CounterObject>> counters_;
};

}  // namespace weft
