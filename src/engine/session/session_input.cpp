// What a session does with each frame that arrives.
#include "engine/endpoint/endpoint.h"
#include "engine/rma/target.h"
#include "engine/rx/match_queue.h"
#include "engine/session/session.h"

namespace weft {
namespace {

using wire::Kind;
using wire::parse;

// Far more than the buffers of any link can hold while the request to stop is on its way.
constexpr size_t kLargestOverdraft = size_t{512} << 20;

[[gnu::always_inline]] inline Envelope envelope_of(const wire::Message& message, Space space, size_t size) {
  const uint32_t data_flag = (message.base.flags & wire::kHasData) != 0 ? FI_REMOTE_CQ_DATA : 0;
  return {message.tag, message.data, size, Envelope::flags_of(space) | data_flag, space};
}

Envelope envelope_of(const wire::Message& message, size_t size) {
  if (message.base.detail >= kSpaces)
    fail(FI_EPROTO, "it sent a message of the unknown class {}", +message.base.detail);
  return envelope_of(message, static_cast<Space>(message.base.detail), size);
}

bool is_update(Kind kind) { return kind == Kind::kRepeat || kind == Kind::kWrite || kind == Kind::kAtomic; }

}  // namespace

void Session::on_message(const wire::Message& message, Bytes payload) {
  RxContext* inbox = endpoint_.inbox(message.base.context);
  if (inbox == nullptr) [[unlikely]]
    return on_stray_message(message.base);
  if (!inbox->queue->deliver(*inbox, *peer_, envelope_of(message, payload.size()), payload)) {
    note_buffered(Budget::kOverhead + payload.size());
  }
  if ((message.base.flags & wire::kWantsAnswer) != 0) replies_.acknowledge();
}

// Delivers messages for as long as each finds an ordinary receive, and returns the first frame that is left.
template <Reach kReach, size_t kLongest>
[[gnu::always_inline]] inline const Frame* Session::deliver_run(const Frame* next,
                                                                const Frame* end) noexcept {
  const PlainSink sink = usual_inbox_->plain_sink(end - next);
  if (sink.queue == nullptr) return next;
  MatchQueue& queue = *usual_inbox_->queue;
  const PeerId sender = peer_->id;
  for (; next != end; ++next) {
    const Bytes header = next->header;
    const Bytes payload = next->payload;
    if (header.size() != wire::Message::kShortSize || payload.size() > kLongest) break;
    const wire::Message message = wire::parse_message(header);
    const wire::BaseHeader& base = message.base;
    if (base.kind != Kind::kMessage || base.context != 0) break;
    // A branch, so that each case has its space as a constant.
    const auto deliver_in = [&](Space space) __attribute__((always_inline)) {
      return base.detail == static_cast<uint8_t>(space) &&
             queue.try_deliver<kReach>(sink, sender, envelope_of(message, space, payload.size()), payload);
    };
    if (!deliver_in(Space::kTagged) && !deliver_in(Space::kPlain)) break;
    if ((base.flags & wire::kWantsAnswer) != 0) replies_.acknowledge();
  }
  return next;
}

[[gnu::noinline]] const Frame* Session::deliver_indexed_run(const Frame* next, const Frame* end) noexcept {
  return deliver_run<Reach::kIndexed, SIZE_MAX>(next, end);
}

// The same for writes and plain atomics of one segment that nothing counts.
[[gnu::noinline]] const Frame* Session::serve_run(const Frame* next, const Frame* end) noexcept {
  if (usual_inbox_->sinks.counters[kWrites] != nullptr) return next;
  CompletionQueue* const queue =
      usual_inbox_->remote_data_takes_receive ? nullptr : usual_inbox_->plain_sink(end - next).queue;
  // Each frame that is taken changes these.
  const auto& [request, segment] = last_rma_header_;
  while (next != end && last_rma_header_.take(next->header)) {
    const wire::BaseHeader base = request.base;
    const bool has_data = (base.flags & wire::kHasData) != 0;
    if (base.context != 0 || base.detail != 1 || (base.flags & ~(wire::kHasData | wire::kNoHurry)) != 0 ||
        (has_data && (queue == nullptr || base.kind != Kind::kWrite)))
      break;
    const PlainTarget region = endpoint_.regions().plain_target(segment.key);
    do {
      std::byte* const target = region.place_of(segment);
      if (target == nullptr || segment.size != next->payload.size()) return next;
      if (base.kind == Kind::kWrite) {
        copy_bytes(target, next->payload);
      } else if (!try_plain_atomic(request, target, next->payload)) {
        return next;
      }
      std::atomic_thread_fence(std::memory_order_release);
      if (has_data)
        queue->push_quietly(
            {{nullptr, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, segment.size, target, request.data, 0}});
      replies_.acknowledge(base.flags);
    } while (++next != end && last_rma_header_.take_repeat(next->header));
  }
  return next;
}

// Tiny messages in order get a loop of their own, which makes no call and keeps everything in registers.
[[gnu::noinline]] void Session::on_frames(std::span<const Frame> frames) {
  const Frame* const end = frames.data() + frames.size();
  for (const Frame* next = frames.data(); next != end; ++next) {
    const auto kind = static_cast<Kind>(next->header[0]);
    if (usual_inbox_ != nullptr && is_update(kind) && (next = serve_run(next, end)) == end) return;
    if (usual_inbox_ != nullptr && kind == Kind::kMessage) {
      if (next->payload.size() <= kTinyCopy &&
          (next = deliver_run<Reach::kHead, kTinyCopy>(next, end)) == end)
        return;
      if ((next = deliver_indexed_run(next, end)) == end) return;
    }
    on_other_frame(next->header, next->payload);
  }
}

void Session::on_frame(Bytes header, Bytes payload) {
  const Frame frame{header, payload};
  if (usual_inbox_ != nullptr && deliver_run<Reach::kHead, kTinyCopy>(&frame, &frame + 1) != &frame) return;
  // A copy, so that the first can stay in registers.
  const Frame again{header, payload};
  on_frames({&again, 1});
}

[[gnu::noinline]] void Session::on_other_frame(Bytes header, Bytes payload) {
  if (!listening_) {
    if (!greeted_ && !end_) on_first_frame(header, payload);
    return;
  }
  const auto base = parse<wire::BaseHeader>(header);
  switch (base.kind) {
    case Kind::kMessage: return on_message(wire::parse_message(header), payload);
    case Kind::kAck: return requests_.on_acknowledgement(base.id);
    case Kind::kRepeat:
    case Kind::kWrite:
    case Kind::kAtomic: return on_update(header, payload);
    case Kind::kRead: return serve_read(*this, header);

    case Kind::kResult: return requests_.on_result(take_chunk(header), payload);
    case Kind::kRts: return on_announce(parse<wire::Rts>(header));
    case Kind::kCts: return requests_.on_fetch(parse<wire::Cts>(header));
    case Kind::kData: return on_data(take_chunk(header), payload);
    case Kind::kThrottle: allow_quick_sends(false); return requests_.on_throttle(base.detail != 0);
    case Kind::kGoodbye: heard_goodbye_ = true; return on_end({FI_ESHUTDOWN, "it closed its endpoint"});
    default: wire::fail_header(header);
  }
}

wire::Chunk Session::take_chunk(Bytes header) {
  const auto chunk = parse<wire::Chunk>(header);
  link_->count_direct(0, chunk.placed);
  return chunk;
}

void Session::on_update(Bytes header, Bytes payload) {
  const auto serve = [&](Bytes whole) {
    switch (static_cast<Kind>(whole[0])) {
      case Kind::kWrite: return serve_write(*this, whole, payload);
      case Kind::kAtomic: return serve_atomic(*this, whole, payload);
      default: wire::fail_header(whole);
    }
  };
  if (last_rma_header_.take_repeat(header)) return last_rma_header_.spell_out(serve);
  last_rma_header_.take(header);
  serve(header);
}

void Session::on_first_frame(Bytes header, Bytes payload) {
  const Kind kind = parse<wire::BaseHeader>(header).kind;
  if (kind == Kind::kReject && peer_) return on_end(endpoint_.on_rejected(payload));
  // Any frame that is no challenge tells a dialer with a key that we have none.
  if (kind == Kind::kChallenge && !peer_)
    replies_.say(*link_, bytes_of(wire::BaseHeader{.kind = Kind::kReject}));
  const wire::Hello hello = wire::parse_hello(header, payload);
  const bool dialed = peer_ != nullptr;
  endpoint_.check_kind(hello);
  const Ref<Peer> peer = dialed ? peer_ : endpoint_.peer_at(hello.name);
  const bool current = endpoint_.on_greeting(*peer, hello, payload);
  incarnation_ = hello.incarnation;
  greeted_ = true;
  listen(!endpoint_.closing());
  if (!dialed) {
    join(*peer);
    replies_.say(*link_, bytes_of(endpoint_.hello()));
  }
  if (!current) supersede();
  endpoint_.say_notices();
}

void Session::on_stray_message(const wire::BaseHeader& base) {
  endpoint_.log().warn(FI_LOG_EP_DATA,
                       "dropped a message from {} for receive context {}, which does not exist",
                       peer_->address.to_string(), base.context);
  if ((base.flags & wire::kWantsAnswer) != 0) answer(wire::Refusal::kNoSuchContext);
}

void Session::on_announce(const wire::Rts& announce) {
  const wire::BaseHeader& base = announce.message.base;
  if (announce.size > limits::kMessageSize)
    fail(FI_EPROTO, "it announced a message of {} bytes", announce.size);
  RxContext* inbox = endpoint_.inbox(base.context);
  if (inbox == nullptr) {
    on_stray_message({.context = base.context});
    return expect(base.id,
                  new LongWrite(*this, nullptr, {base}, announce.size, {}, wire::Refusal::kNoSuchContext));
  }
  const Ref<RendezvousReceive> arrival =
      new RendezvousReceive(*this, *inbox, envelope_of(announce.message, announce.size), base);
  expect(base.id, arrival);
  inbox->queue->announce(*arrival);
}

void Session::expect(uint32_t id, Ref<InboundTransfer> arrival) {
  // A sender counts a message until it is fetched, and we until it has come.
  if (arrivals_.size() > 4 * wire::kMaxAnnounced) fail(FI_EPROTO, "it has too many transfers under way");
  const auto [place, is_new] = arrivals_.try_emplace(id);
  if (!is_new) fail(FI_EPROTO, "it began transfer {} twice", id);
  place->second = std::move(arrival);
}

InboundTransfer& Session::arrival(uint32_t id) {
  const auto entry = arrivals_.find(id);
  if (entry == arrivals_.end()) fail(FI_EPROTO, "it sent data for the unknown transfer {}", id);
  return *entry->second;
}

void Session::on_data(const wire::Chunk& chunk, Bytes payload) {
  InboundTransfer& transfer = arrival(chunk.base.id);
  if ((chunk.base.flags & wire::kWithdrawn) != 0) [[unlikely]] {
    const Failure cause(FI_ESHUTDOWN, "the sender closed its context before the message's data had left");
    transfer.abandon(&cause);
    arrivals_.erase(chunk.base.id);
    return;
  }
  transfer.take(chunk, payload);
  if ((chunk.base.flags & wire::kLast) == 0) return;
  const wire::Refusal refusal = transfer.finish();
  arrivals_.erase(chunk.base.id);
  if ((chunk.base.flags & wire::kWantsAnswer) != 0) answer(refusal);
}

std::byte* Session::place_for(Bytes header, size_t size) {
  const Kind kind = parse<wire::BaseHeader>(header).kind;
  if (!listening_ || (kind != Kind::kData && kind != Kind::kResult)) return nullptr;
  const auto chunk = parse<wire::Chunk>(header);
  if (chunk.placed != 0) return nullptr;
  return kind == Kind::kData ? arrival(chunk.base.id).place_for(size) : requests_.place_for_result(size);
}

void Session::note_buffered(size_t bytes) {
  if (throttling_) {
    overdraft_ += bytes;
    if (overdraft_ > kLargestOverdraft)
      fail(FI_EPROTO, "it keeps sending although it was asked to hold its data");
  } else if (endpoint_.budget().exceeded()) {
    endpoint_.budget().remember(*this);
    say_throttle(true);
  }
}

}  // namespace weft
