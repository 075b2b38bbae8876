#include "engine/tx/tx_queue.h"

#include "engine/tx/atomic.h"
#include "engine/tx/read.h"
#include "engine/tx/rendezvous.h"
#include "engine/tx/write.h"
#include "transport/thresholds.h"

namespace weft {
namespace {

using Kind = TxOperation::Kind;
using Phase = TxOperation::Phase;

// Later operations go before cleared data, so that a small message need not wait for a large one. But they
// get no further ahead than this, so that a stream of them cannot starve it.
constexpr Allowance kMostOvertaking = 256 * kKiB;
// What an operation counts for in that, beyond its data.
constexpr Allowance kCostOfHeader = 256;

// A read that the program no longer waits for, because it was done directly or its context has closed.
bool is_forsaken_read(const TxOperation& operation) {
  return operation.kind == Kind::kRead && (operation.op_context.flags & kInternal) == kInternal;
}

// The data that follows the first frame of an operation which has yet to start, and that the peer may have to
// keep.
size_t unsolicited_bytes(const TxOperation& operation, const Turn& turn) {
  const bool unsolicited =
      operation.kind == Kind::kSend && !is_eager(operation, turn) && is_unsolicited(operation, turn);
  return unsolicited ? operation.source.size() : 0;
}

size_t credit_for(const TxOperation& operation, const Turn& turn) {
  if (operation.kind != Kind::kSend) return wire::kMessageCost;
  return is_eager(operation, turn) ? wire::kMessageCost + operation.source.size()
                                   : wire::kRtsCost + unsolicited_bytes(operation, turn);
}

[[gnu::always_inline]] inline Progress advance(TxOperation& operation, const Turn& turn) {
  switch (operation.kind) {
    case Kind::kSend:
      return is_eager(operation, turn) ? send_eager(operation, turn.link)
                                       : advance_rendezvous(operation, turn);
    case Kind::kWrite: return advance_write(operation, turn);
    case Kind::kRead: return send_read(operation, turn.link);
    case Kind::kAtomic:
    case Kind::kFetchingAtomic: break;
  }
  return send_atomic(operation, turn.link);
}

}  // namespace

size_t TxQueue::count_operations_of(const TxContext& tx, size_t limit) const {
  size_t count = 0;
  for (const Operations* list : {&queued_, &unmatched_, &cleared_, &unanswered_}) {
    for (auto next = list->begin(); next != list->end() && count < limit; ++next)
      count += &next->tx == &tx ? 1 : 0;
  }
  return count;
}

// The ordering rules. A lingering queue hears no answers, and so has none to wait for.
inline bool TxQueue::must_wait(const TxOperation& operation) const {
  if (paused_) return true;
  if ((operation.op_context.flags & FI_FENCE) != 0 &&
      !(unanswered_.empty() && unmatched_.empty() && cleared_.empty()))
    return true;
  if (operation.kind == Kind::kSend ? throttle_ == wire::Throttle::kMessages
                                    : held_ && (operation.request.flags & wire::kHasData) != 0)
    return true;
  if (operation.has_result() && unanswered_reads_ >= wire::kMaxUnansweredReads) return true;
  return (long_reads_ != 0 && !is_served_after_long_reads(operation, link_)) ||
         awaiting_cts_.size() >= wire::kMaxAwaitingCts;
}

inline void TxQueue::on_sent(Pooled<TxOperation> operation) noexcept {
  if (!operation->wants_answer || lingering()) {
    completed_unanswered_ = true;
    return operation->succeed();
  }
  if (operation->has_result()) {
    ++unanswered_reads_;
    long_reads_ += is_long_read(*operation) ? 1 : 0;
  }
  await_answer(std::move(operation));
}

bool TxQueue::only_forsaken_reads_unanswered() const {
  return std::all_of(unanswered_.begin(), unanswered_.end(), is_forsaken_read);
}

// From here on nobody hears of it, and its result goes nowhere. It keeps its place, because answers are
// counted.
void TxQueue::forsake(TxOperation& operation) noexcept {
  if (operation.phase == Phase::kAwaitingAnswer && is_long_read(operation)) --long_reads_;
  operation.op_context = operation.unobserved();
  operation.result = {};
}

// A forsaken read that is still unanswered shows that the target is away. One that has been away for read
// after read probably is again.
inline bool TxQueue::try_read_directly(TxOperation& read) {
  const bool asks = unanswered_.empty() && !prefers_direct_read(read, link_) &&
                    (read.result.size() >= link_.traits().direct_from || target_answers_.take());
  if (asks || !only_forsaken_reads_unanswered()) return false;
  DirectReads* reads = link_.direct_reads();
  return reads != nullptr && read_directly(read, link_, *reads);
}

bool TxQueue::finish_read_directly(DirectReads& reads) {
  const auto oldest = std::find_if_not(unanswered_.begin(), unanswered_.end(), is_forsaken_read);
  if (oldest == unanswered_.end() || oldest->kind != Kind::kRead || &*oldest != &unanswered_.back() ||
      !read_directly(*oldest, link_, reads))
    return false;
  oldest->succeed();
  forsake(*oldest);
  target_answers_.settle(false);
  return true;
}

Pooled<TxOperation> TxQueue::try_now(Pooled<TxOperation> operation) {
  Allowance none = 0;
  const Turn now = turn(none);
  const bool one_frame =
      operation->kind == Kind::kSend ? is_eager(*operation, now) : operation->fits_one_frame(link_);
  if (!one_frame || !queued_.empty() || !cleared_.empty() || must_wait(*operation)) return operation;
  if (operation->kind == Kind::kRead && try_read_directly(*operation)) {
    operation->succeed();
    return nullptr;
  }
  if (!credit_.covers(0) || advance(*operation, now) != Progress::kSent) return operation;
  credit_.spend(credit_for(*operation, now));
  on_sent(std::move(operation));
  return nullptr;
}

void TxQueue::enqueue(Pooled<TxOperation> operation) {
  assert(operation->phase == Phase::kQueued);
  // A long inject mostly leaves at once, and then needs no copy. But making one afterwards must not fail.
  if (operation->borrows_source())
    operation->source.is_plain() ? operation->reserve_copy(operation->source.size())
                                 : operation->copy_source();
  if (operation->kind != Kind::kSend) throttle_ = std::min(throttle_, wire::Throttle::kData);
  queued_.push_back(std::move(operation));
}

void TxQueue::copy_unsent_inject() noexcept {
  for (Operations* list : {&queued_, &unmatched_}) {
    if (!list->empty() && list->back().borrows_source()) list->back().copy_source();
  }
}

// The peer asks us to keep our messages because its program waits for none. But it may wait for a write
// behind them, which it cannot know of.
void TxQueue::on_throttle(wire::Throttle level) {
  const auto is_send = [](const TxOperation& operation) { return operation.kind == Kind::kSend; };
  const bool holds_up_others =
      level == wire::Throttle::kMessages && !std::all_of(queued_.begin(), queued_.end(), is_send);
  throttle_ = holds_up_others ? wire::Throttle::kData : level;
  if (!throttled()) credit_.forget_denial();
}

// Null if nothing can go.
inline TxQueue::Operations* TxQueue::next_to_serve(const Turn& turn) {
  if (cleared_.empty()) overtaken_by_ = 0;
  if (!queued_.empty() && overtaken_by_ < kMostOvertaking) {
    const TxOperation& head = queued_.front();
    if (head.phase == Phase::kStreaming ||
        (head.phase == Phase::kQueued && !must_wait(head) && credit_.covers(unsolicited_bytes(head, turn))))
      return &queued_;
  }
  return cleared_.empty() ? nullptr : &cleared_;
}

// Returns false if a request is due and finds no room. The peer takes a request to follow all the data that
// has been paid for, so none is sent in the middle of such data.
inline bool TxQueue::see_to_credit(const Turn& turn) {
  size_t unsolicited = lingering() ? stop_waiting_for_cts() : 0;
  if (lingering() && (!cleared_.empty() || !unsent())) return true;
  if (!queued_.empty()) {
    const TxOperation& head = queued_.front();
    if (head.phase == Phase::kStreaming) return true;
    if (head.phase == Phase::kQueued) unsolicited = std::max(unsolicited, unsolicited_bytes(head, turn));
  }
  if (!credit_.needs_request(unsolicited)) return true;
  if (!link_.send(wire::encode(credit_.request(unsolicited)), {}, false)) return false;
  credit_.on_requested();
  return true;
}

bool TxQueue::pump(Allowance& allowance) {
  const Turn now = turn(allowance);
  while (see_to_credit(now)) {
    Operations* const list = next_to_serve(now);
    if (list == nullptr) return true;
    TxOperation& operation = list->front();
    const Allowance before = allowance;
    const size_t price = operation.phase == Phase::kQueued ? credit_for(operation, now) : 0;
    const Progress progress = advance(operation, now);
    if (progress != Progress::kBlocked || operation.phase != Phase::kQueued) credit_.spend(price);
    if (list == &cleared_) overtaken_by_ = std::max<Allowance>(0, overtaken_by_ - (before - allowance));
    if (progress == Progress::kBlocked) return false;
    if (progress == Progress::kAwaitsCts) {
      if (operation.kind == Kind::kSend) unmatched_.push_back(list->pop_front());
      if (!lingering()) credit_.forget_denial();
      continue;
    }
    if (list == &queued_)
      overtaken_by_ += kCostOfHeader + std::min<Allowance>(operation.source.size(), kMostOvertaking);
    on_sent(list->pop_front());
  }
  return false;
}

void TxQueue::clear_to_send(TxOperation& operation) noexcept {
  if (operation.kind == Kind::kSend) cleared_.push_back(Operations::take(operation));
}

// A lingering queue sends whatever the peer can take without asking for it. Returns the size of the message
// for which it lacks credit, or zero.
size_t TxQueue::stop_waiting_for_cts() noexcept {
  const auto send_unasked = [this](TxOperation& operation) {
    awaiting_cts_.take(operation.request.id);
    operation.begin_streaming(operation.source.size());
    clear_to_send(operation);
  };
  if (!queued_.empty() && queued_.front().phase == Phase::kAwaitingCts) send_unasked(queued_.front());
  for (auto next = unmatched_.begin(); !throttled() && next != unmatched_.end();) {
    TxOperation& send = *next++;
    const size_t size = send.source.size();
    if (size > kLargestCopied) continue;
    if (!credit_.covers(size)) return credit_.denies(size) ? 0 : size;
    credit_.spend(size);
    send_unasked(send);
  }
  return 0;
}

void TxQueue::on_cts(const wire::Cts& cts) {
  readers_.handles.on_cts(cts.base.id);
  TxOperation* operation = awaiting_cts_.take(cts.base.id);
  // It has crossed data that went unasked, or is for a transfer that was dropped.
  if (operation == nullptr && lingering()) return;
  if (operation == nullptr) fail(FI_EPROTO, "it sent a CTS for the unknown transfer {}", cts.base.id);
  take_cts(*operation, link_, cts);
  // Nothing would keep the source until a device had read it.
  if (lingering()) operation->chunks_out->forget_window();
  clear_to_send(*operation);
}

TxOperation& TxQueue::oldest_unanswered() {
  if (unanswered_.empty()) fail(FI_EPROTO, "it answered a request that was never made");
  assert(unanswered_.front().phase == Phase::kAwaitingAnswer);
  return unanswered_.front();
}

void TxQueue::on_acknowledgement(uint32_t count) {
  while (count > 0) {
    TxOperation& oldest = oldest_unanswered();
    if (oldest.has_result()) fail(FI_EPROTO, "it acknowledged a read without its data");
    const uint32_t repeats = std::min<uint32_t>(count, oldest.repeats);
    oldest.repeats -= repeats;
    count -= repeats;
    // Only a counter hears of an inject's success.
    if (!oldest.tx.sinks.allows(kQuickUpdates)) {
      for (uint32_t i = 0; i < repeats; ++i) oldest.succeed();
    }
    if (count == 0) return;
    if (!readers_.loans.empty()) readers_.loans.erase(&oldest);
    unanswered_.pop_front()->succeed();
    --count;
  }
}

std::byte* TxQueue::place_for_result(size_t size) {
  const TxOperation& operation = oldest_unanswered();
  return operation.has_result() ? operation.chunks_in->place_for(operation.result, upload_, size) : nullptr;
}

void TxQueue::forget_read(const TxOperation& operation) noexcept {
  assert(unanswered_reads_ != 0 && (long_reads_ != 0 || !is_long_read(operation)));
  --unanswered_reads_;
  long_reads_ -= is_long_read(operation) ? 1 : 0;
}

void TxQueue::on_result(const wire::Chunk& chunk, Bytes payload) {
  TxOperation& operation = oldest_unanswered();
  if (operation.has_result()) {
    if (!take_result(operation, upload_, chunk, payload)) return;
    if (!is_forsaken_read(operation)) target_answers_.settle(true);
    forget_read(operation);
  }
  if (!readers_.loans.empty()) readers_.loans.erase(&operation);
  Pooled<TxOperation> ended;
  if (operation.repeats == 0) {
    ended = unanswered_.pop_front();
  } else {
    --operation.repeats;
  }
  const wire::Refusal refusal = wire::refusal_of(chunk);
  const std::optional<Failure> unwritten = upload_.finish();
  if (refusal != wire::Refusal::kNone) return operation.fail(wire::explain(refusal));
  unwritten ? operation.fail(*unwritten) : operation.succeed();
}

}  // namespace weft
