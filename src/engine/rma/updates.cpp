#include "engine/rma/updates.h"

#include "engine/rma/atomic.h"
#include "engine/rma/write.h"

namespace weft {

void Updates::serve(Inbound& from, Bytes header, Bytes payload) {
  const auto serve_whole = [&](Bytes whole) {
    switch (wire::kind_of(whole)) {
      case wire::Kind::kWrite: return serve_write(from, gate_, whole, payload);
      case wire::Kind::kAtomic: return serve_atomic(from, gate_, whole, payload);
      default: wire::fail_header(whole);
    }
  };
  if (last_.take_repeat(header)) return last_.spell_out(serve_whole);
  last_.take(header);
  serve_whole(header);
}

const Frame* Updates::serve_run(Inbound& from, const Frame* next, const Frame* end) noexcept {
  if (!from.rx->sinks.allows(kQuickUpdates)) return next;
  CompletionQueue* const queue = from.rx->quick_sink(kQuickRemoteData, end - next).queue;
  // Each frame that is taken changes these.
  const auto& [request, segment] = last_;
  while (next != end && last_.take(next->header)) {
    const wire::BaseHeader base = request.base;
    const bool has_data = (base.flags & wire::kHasData) != 0;
    if ((base.flags & ~(wire::kHasData | wire::kNoHurry)) != 0 ||
        (has_data && (queue == nullptr || queue->crowded() || base.kind != wire::Kind::kWrite)))
      break;
    const QuickTarget region = gate_.quick_target(segment.key);
    do {
      std::byte* const target = region.place_of(segment);
      if (target == nullptr || segment.size != next->payload.size()) return next;
      if (base.kind == wire::Kind::kWrite) {
        copy_bytes(target, next->payload);
      } else if (!try_plain_atomic(request.what, target, next->payload)) {
        return next;
      }
      std::atomic_thread_fence(std::memory_order_release);
      if (has_data)
        queue->push_quietly(
            {{nullptr, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, segment.size, target, request.data, 0}});
      from.responder.acknowledge(base.flags);
    } while (++next != end && last_.take_repeat(next->header));
  }
  return next;
}

}  // namespace weft
