#include "engine/tx/tx_queue.h"

#include <algorithm>

#include "transport/thresholds.h"

namespace weft {
namespace {

using Kind = TxOperation::Kind;
using Phase = TxOperation::Phase;

bool is_long_read(const TxOperation& operation) {
  return operation.kind == Kind::kRead && operation.result.size() > kGuaranteedPayload;
}

bool is_worth_a_copy(const TxOperation& operation) {
  return operation.kind != Kind::kRead && operation.source.size() <= kLargestPush;
}

// An inject that has left may well have been applied, with only its answer outstanding. Unless a counter
// awaits that, it gets no error entry, as an injected message that has left gets none.
void cut_short(TxOperation& operation, const Failure& cause) noexcept {
  const bool injected = (operation.op_context.flags & (kNoEntry | kUncounted)) == kNoEntry;
  if (injected && operation.phase == Phase::kSent && operation.counted() == kWrites &&
      operation.tx.sinks.counters[kWrites] == nullptr) {
    operation.op_context.flags |= kNoErrorEntry;
    return operation.fail(cause);
  }
  for (size_t i = 0; i <= operation.repeats; ++i) operation.fail(cause);
}

}  // namespace

inline bool TxQueue::must_wait(const TxOperation& operation) const {
  if (winding_down_) return false;
  if ((operation.op_context.flags & FI_FENCE) != 0 && !(sent_.empty() && parked_.empty() && fetched_.empty()))
    return true;
  if (operation.has_result() && unanswered_reads_ >= wire::kMaxUnansweredReads) return true;
  return (operation.kind != Kind::kRead && long_reads_ != 0) || announced_.size() >= wire::kMaxAnnounced;
}

inline bool TxQueue::may_skip_match(const TxOperation& operation) const {
  return operation.kind != Kind::kSend || winding_down_ ||
         (!throttled_ && (operation.op_context.flags & FI_MATCH_COMPLETE) == 0);
}

inline bool TxQueue::is_one_frame(const Link& link, const TxOperation& operation) const {
  return operation.source.size() <= link.traits().eager_limit && operation.source.contiguous() &&
         may_skip_match(operation);
}

inline bool TxQueue::send_one_frame(Link& link, TxOperation& operation) {
  if (operation.kind == Kind::kRead) [[unlikely]] {
    if (const auto window = operation.landing->expose(link, operation.result, operation.result.size())) {
      wire::Read read{operation.base(), *window};
      read.base.flags |= wire::kDirect;
      std::memcpy(operation.header.data(), &read, sizeof read);
    }
  }
  return link.send(Bytes(operation.header).first(operation.header_size),
                   bytes_at(operation.source.data(), operation.source.size()), false);
}

inline void TxQueue::on_sent(Pooled<TxOperation> operation) noexcept {
  if (!operation->wants_answer) return operation->succeed();
  operation->phase = Phase::kSent;
  if (operation->has_result()) {
    ++unanswered_reads_;
    long_reads_ += is_long_read(*operation) ? 1 : 0;
  }
  sent_.push_back(std::move(operation));
}

Pooled<TxOperation> TxQueue::try_now(Link& link, Pooled<TxOperation> operation) {
  if (!queued_.empty() || !is_one_frame(link, *operation) || must_wait(*operation) ||
      !send_one_frame(link, *operation)) {
    return operation;
  }
  on_sent(std::move(operation));
  return nullptr;
}

void TxQueue::enqueue(Pooled<TxOperation> operation) {
  if ((operation->op_context.flags & FI_INJECT) != 0 && !operation->owns_source) operation->copy_source();
  queued_.push_back(std::move(operation));
}

bool TxQueue::announce(Link& link, TxOperation& operation) {
  const size_t size = operation.source.size();
  const bool pushed = operation.kind == Kind::kWrite
                          ? winding_down_ || size < link.traits().direct_from
                          : may_skip_match(operation) && (winding_down_ || size <= link.traits().push_limit);
  wire::BaseHeader base = operation.base();
  do {
    base.id = ++last_id_;
  } while (announced_.contains(base.id));

  base.flags |= pushed ? wire::kPushed : wire::kAwaitsCts;

  std::array<std::byte, kMaxHeader> header = operation.header;
  size_t header_size = operation.header_size;
  if (operation.kind == Kind::kSend) {
    base.kind = wire::Kind::kRts;
    std::memcpy(header.data() + sizeof(wire::Message), &size, sizeof size);
    header_size = sizeof(wire::Rts);
  }
  std::memcpy(header.data(), &base, sizeof base);
  if (!link.send(Bytes(header).first(header_size), {}, pushed)) return false;

  operation.set_lead(base);
  operation.phase = pushed ? Phase::kStreaming : Phase::kAnnounced;
  if (pushed) {
    operation.stream.emplace(size, std::nullopt);
  } else {
    announced_.emplace(base.id, &operation);
  }
  return true;
}

bool TxQueue::stream(Link& link, TxOperation& operation, ptrdiff_t& allowance) {
  wire::BaseHeader base{.kind = wire::Kind::kData, .id = operation.base().id};
  // One that was only announced says so in answer to its fetch, which an earlier word could have crossed.
  if (operation.withdrawn) [[unlikely]] {
    operation.wants_answer = false;
    base.flags = wire::kWithdrawn;
    return link.send(bytes_of(wire::Chunk{base}), {}, false);
  }
  operation.wants_answer |= link.traits().pushes_by_device && operation.stream->direct();
  return operation.stream->pump(link, operation.source, base, operation.wants_answer ? wire::kWantsAnswer : 0,
                                allowance);
}

bool TxQueue::pump(Link& link, ptrdiff_t& allowance) {
  for (;;) {
    Operations* source = &queued_;
    TxOperation* operation = queued_.empty() ? nullptr : &queued_.front();
    // Data that the peer has asked for goes when nothing else can, so small messages need not wait for it.
    if (operation == nullptr || operation->phase == Phase::kAnnounced ||
        (operation->phase == Phase::kQueued && must_wait(*operation))) {
      if (fetched_.empty()) return true;
      source = &fetched_;
      operation = &fetched_.front();
    }

    if (operation->phase == Phase::kStreaming) {
      if (!stream(link, *operation, allowance)) return false;
      on_sent(source->pop_front());
    } else if (is_one_frame(link, *operation)) {
      if (!send_one_frame(link, *operation)) return false;
      on_sent(source->pop_front());
    } else {
      if (!announce(link, *operation)) return false;
      if (operation->phase == Phase::kAnnounced && operation->kind == Kind::kSend)
        parked_.push_back(source->pop_front());
    }
  }
}

void TxQueue::on_fetch(const wire::Cts& fetch) {
  const auto entry = announced_.find(fetch.base.id);
  if (entry == announced_.end() || fetch.size > entry->second->source.size()) {
    fail(FI_EPROTO, "it fetched {} bytes that were not announced", fetch.size);
  }
  TxOperation& operation = *entry->second;
  announced_.erase(entry);
  operation.phase = Phase::kStreaming;
  operation.stream.emplace(
      fetch.size, (fetch.base.flags & wire::kDirect) != 0 ? std::optional(fetch.window) : std::nullopt);
  if (operation.kind == Kind::kSend) fetched_.push_back(Operations::take(operation));
}

TxOperation& TxQueue::oldest_unanswered() {
  if (sent_.empty()) fail(FI_EPROTO, "it answered a request that was never made");
  return sent_.front();
}

void TxQueue::on_acknowledgement(uint32_t count) {
  while (count > 0) {
    TxOperation& oldest = oldest_unanswered();
    if (oldest.has_result()) fail(FI_EPROTO, "it acknowledged a read without its data");
    const uint32_t repeats = std::min<uint32_t>(count, oldest.repeats);
    oldest.repeats -= repeats;
    count -= repeats;
    // Only a counter hears of an inject's success.
    if (oldest.tx.sinks.counters[kWrites] != nullptr) {
      for (uint32_t i = 0; i < repeats; ++i) oldest.succeed();
    }
    if (count == 0) return;
    sent_.pop_front()->succeed();
    --count;
  }
}

std::byte* TxQueue::place_for_result(size_t size) {
  const TxOperation& operation = oldest_unanswered();
  return operation.landing ? operation.landing->place_for(operation.result, size) : nullptr;
}

void TxQueue::on_result(const wire::Chunk& chunk, Bytes payload) {
  TxOperation& operation = oldest_unanswered();
  const auto refusal = static_cast<wire::Refusal>(chunk.base.detail);
  if (operation.has_result()) {
    operation.landing->take(operation.result, chunk, payload);
    if ((chunk.base.flags & wire::kLast) == 0) return;
    if (refusal == wire::Refusal::kNone) operation.landing->require(operation.result.size());
    --unanswered_reads_;
    long_reads_ -= is_long_read(operation) ? 1 : 0;
  }
  Pooled<TxOperation> ended;
  if (operation.repeats == 0) {
    ended = sent_.pop_front();
  } else {
    --operation.repeats;
  }
  refusal == wire::Refusal::kNone ? operation.succeed() : operation.fail(wire::explain(refusal));
}

void TxQueue::fail_all(const Failure& cause, bool peer_left) noexcept {
  announced_.clear();
  for (Operations* list : {&sent_, &fetched_, &parked_, &queued_}) {
    while (!list->empty()) {
      const Pooled<TxOperation> operation = list->pop_front();
      if (operation->landing) operation->landing->withdraw();
      if (peer_left && (operation->op_context.flags & kNoEntry) != 0)
        operation->op_context.flags |= kNoErrorEntry;
      cut_short(*operation, cause);
    }
  }
}

void TxQueue::wind_down(const Failure* cause) noexcept {
  winding_down_ = true;
  announced_.clear();
  const auto is_small = [](const TxOperation& operation) {
    return is_worth_a_copy(operation) && !(operation.stream && operation.stream->direct());
  };
  // A write of any size goes if something behind it does: that tells the target that it has been made.
  size_t small_ones_behind = std::count_if(queued_.begin(), queued_.end(), is_small);
  while (!parked_.empty()) fetched_.push_back(parked_.pop_front());
  for (Operations* list : {&sent_, &fetched_, &queued_}) {
    for (auto next = list->begin(); next != list->end();) {
      TxOperation& operation = *next++;
      if (operation.landing) operation.landing->withdraw();
      // It will go unmatched, so it cannot succeed.
      if (operation.phase != Phase::kStreaming && (operation.op_context.flags & FI_MATCH_COMPLETE) != 0)
        operation.wants_answer = true;
      if (operation.phase == Phase::kAnnounced) {
        operation.phase = Phase::kStreaming;
        operation.stream.emplace(operation.source.size(), std::nullopt);
      }
      const bool small = is_small(operation);
      if (small && list == &queued_) --small_ones_behind;
      const bool goes =
          list != &sent_ && (small || (operation.kind == Kind::kWrite && small_ones_behind != 0));
      // What goes without needing an answer succeeds as usual.
      if (cause != nullptr && (!goes || operation.wants_answer)) cut_short(operation, *cause);
      if (cause == nullptr || operation.wants_answer) operation.op_context = {.flags = kInternal};
      if (!goes) Operations::take(operation);
    }
  }
}

bool TxQueue::let_go(Link& link, const CompletionSinks& sinks, const Failure& cause) noexcept {
  const auto is_its = [&](const TxOperation& operation) { return &operation.tx.sinks == &sinks; };
  const auto is_its_small = [&](const TxOperation& operation) {
    return is_its(operation) && is_worth_a_copy(operation);
  };
  size_t small_ones_behind = std::count_if(queued_.begin(), queued_.end(), is_its_small);
  try {
    for (Operations* list : {&sent_, &fetched_, &parked_, &queued_}) {
      for (auto next = list->begin(); next != list->end();) {
        TxOperation& operation = *next++;
        if (!is_its(operation)) continue;
        if (list == &sent_ && operation.landing && !operation.landing->let_go(link)) return false;
        if (operation.stream && operation.stream->direct()) link.settle_pushes();
        const bool small = is_worth_a_copy(operation);
        if (small && list == &queued_) --small_ones_behind;
        disown(operation, small || (operation.kind == Kind::kWrite && small_ones_behind != 0), cause);
      }
    }
  } catch (const std::bad_alloc&) {
    return false;
  }
  return true;
}

// What the peer has heard of keeps its place, because answers are counted and fetches must find it.
void TxQueue::disown(TxOperation& operation, bool goes, const Failure& cause) {
  const bool sent = operation.phase == Phase::kSent;
  if (goes && !sent && !operation.owns_source && !operation.withdrawn) operation.copy_source();
  cut_short(operation, cause);
  operation.op_context = {.flags = kInternal | (operation.op_context.flags & FI_FENCE)};
  if (sent && is_long_read(operation)) --long_reads_;
  operation.result = {};
  if (goes || sent) return;
  operation.withdrawn = true;
  if (operation.phase == Phase::kQueued) Operations::take(operation);
}

}  // namespace weft
