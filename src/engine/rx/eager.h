// The eager protocol, receiving side. The message comes whole in one frame. It is copied into the oldest
// receive that matches, or else kept as an unexpected message. The other side is tx/eager.h.
#pragma once

#include "engine/rx/inbound.h"
#include "engine/rx/match_queue.h"

namespace weft {

inline void receive_eager(Inbound& from, Bytes header, Bytes payload) {
  const wire::Eager eager = wire::decode_eager(header);
  const Envelope envelope = Envelope::of(eager, wire::space_of(eager.base), payload.size());
  if (from.rx == nullptr) [[unlikely]] {
    from.note_stray_message();
  } else if (!or_decline([&] { return from.rx->queue->deliver(*from.rx, *from.peer, envelope, payload); })) {
    from.flow.note_unexpected(payload.size());
  }
  if ((eager.base.flags & wire::kWantsAnswer) != 0)
    from.responder.acknowledge_or_refuse(from.rx != nullptr ? wire::Refusal::kNone
                                                            : wire::Refusal::kNoSuchContext);
}

// The quick form. It delivers messages of up to `kLongest` bytes for as long as each finds an ordinary
// receive within `kReach`, and returns the first frame that it leaves. `from.rx` is not null.
template <Reach kReach, size_t kLongest>
[[gnu::always_inline]] inline const Frame* receive_eager_run(Inbound& from, const Frame* next,
                                                             const Frame* end) noexcept {
  const QuickSink sink = from.rx->quick_sink(kQuickMessages, end - next);
  if (sink.queue == nullptr) return next;
  MatchQueue& queue = *from.rx->queue;
  const PeerId sender = from.peer->id;
  for (; next != end; ++next) {
    const Bytes header = next->header;
    const Bytes payload = next->payload;
    if (header.size() != wire::Eager::kShortSize || payload.size() > kLongest) break;
    const wire::Eager eager = wire::decode_eager(header);
    if (eager.base.kind != wire::Kind::kEager) break;
    // A branch, so that each case has its space as a constant.
    const auto deliver_in = [&](Space space) __attribute__((always_inline)) {
      return eager.base.detail == static_cast<uint8_t>(space) &&
             queue.try_deliver<kReach>(sink, sender, Envelope::of(eager, space, payload.size()), payload);
    };
    if (!deliver_in(Space::kTagged) && !deliver_in(Space::kPlain)) break;
    if ((eager.base.flags & wire::kWantsAnswer) != 0) from.responder.acknowledge();
  }
  return next;
}

}  // namespace weft
