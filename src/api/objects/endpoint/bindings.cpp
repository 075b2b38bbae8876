#include "api/objects/endpoint/bindings.h"

namespace weft {
namespace {

template <class Sink>
void join_sink(EndpointHandle& handle, Sink& sink) {
  require_domain(sink, handle.domain());
  handle.join(sink);
}

}  // namespace

bool Bindings::bind(EndpointHandle& handle, struct fid* other, uint64_t flags, CompletionSinks* transmit,
                    CompletionSinks* receive) {
  if (auto* queue = CompletionQueueObject::try_from(other)) {
    join_sink(handle, *queue);
    const WorkerLock lock(handle);
    bind_queue(*queue, flags, transmit, receive, handle.fid.context);
    return true;
  }
  if (auto* counter = CounterObject::try_from(other)) {
    join_sink(handle, *counter);
    const WorkerLock lock(handle);
    bind_counter(*counter, flags, transmit, receive);
    if (handle.endpoint != nullptr) handle.endpoint->regions.review_access();
    return true;
  }
  return false;
}

void Bindings::bind_queue(CompletionQueueObject& queue, uint64_t flags, CompletionSinks* transmit,
                          CompletionSinks* receive, void* endpoint_context) {
  if ((flags & (FI_TRANSMIT | FI_RECV)) == 0 ||
      (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) != 0) {
    fail(FI_EBADFLAGS, "a completion queue is bound for FI_TRANSMIT, FI_RECV or both, not for {:#x}", flags);
  }
  const std::array sides{(flags & FI_TRANSMIT) != 0 ? transmit : nullptr,
                         (flags & FI_RECV) != 0 ? receive : nullptr};
  for (const CompletionSinks* side : sides) {
    if (side != nullptr && side->bound().queue != nullptr)
      fail(FI_EINVAL, "that side already has a completion queue");
  }
  queues_.emplace_back(queue);
  for (CompletionSinks* side : sides) {
    if (side == nullptr) continue;
    side->rebind([&](SinkBindings& bound) {
      bound.queue = &queue.queue();
      bound.selective = (flags & FI_SELECTIVE_COMPLETION) != 0;
      bound.endpoint_context = endpoint_context;
    });
  }
}

void Bindings::bind_counter(CounterObject& counter, uint64_t flags, CompletionSinks* transmit,
                            CompletionSinks* receive) {
  if (flags == 0 ||
      (flags & ~(FI_SEND | FI_READ | FI_WRITE | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0) {
    fail(FI_EBADFLAGS, "a counter cannot be bound for {:#x}", flags);
  }
  struct Slot {
    CompletionSinks* side;
    Counted counted;
  };
  const auto slot = [&](uint64_t flag, CompletionSinks* side, Counted counted) {
    return Slot{(flags & flag) != 0 ? side : nullptr, counted};
  };
  const std::array slots{slot(FI_SEND, transmit, kMessages),    slot(FI_READ, transmit, kReads),
                         slot(FI_WRITE, transmit, kWrites),     slot(FI_RECV, receive, kMessages),
                         slot(FI_REMOTE_READ, receive, kReads), slot(FI_REMOTE_WRITE, receive, kWrites)};
  for (const Slot& place : slots) {
    if (place.side != nullptr && place.side->bound().counters[place.counted] != nullptr)
      fail(FI_EINVAL, "that kind of operation already has a counter");
  }
  counters_.emplace_back(counter);
  for (const Slot& place : slots) {
    if (place.side == nullptr) continue;
    place.side->rebind([&](SinkBindings& bound) { bound.counters[place.counted] = counter.counter().get(); });
  }
}

}  // namespace weft
