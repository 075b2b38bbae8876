#include "api/objects/completion/waitable_of.h"

#include "api/objects/completion/completion_queue_object.h"
#include "api/objects/completion/counter_object.h"
#include "api/objects/events/event_queue.h"
#include "api/objects/events/wait_set.h"

namespace weft {

Waitable& waitable_of(struct fid* object) {
  if (auto* queue = CompletionQueueObject::try_from(object)) return *queue;
  if (auto* counter = CounterObject::try_from(object)) return *counter;
  if (auto* queue = EventQueue::try_from(object)) return *queue;
  if (auto* set = WaitSet::try_from(object)) return *set;
  fail(FI_EINVAL, "only this library's queues, counters and wait sets can be waited on");
}

}  // namespace weft
