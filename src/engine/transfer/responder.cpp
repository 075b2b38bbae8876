#include "engine/transfer/responder.h"

#include "engine/rma/target.h"

namespace weft {
namespace {

// Several times what a peer within wire::kMaxAnnounced and wire::kMaxUnansweredReads can ask for.
constexpr size_t kMostQueuedBytes = size_t{256} << 20;

wire::Chunk last_result(wire::Refusal refusal) {
  return {{.kind = wire::Kind::kResult, .flags = wire::kLast, .detail = static_cast<uint8_t>(refusal)}};
}

}  // namespace

void Responder::enqueue(std::unique_ptr<Reply> reply) {
  queued_bytes_ += reply->cost();
  queue_.push_back(std::move(reply));
  if (queued_bytes_ > kMostQueuedBytes) fail(FI_EPROTO, "it keeps asking without reading the answers");
}

void Responder::say(Link& link, Bytes header, Bytes payload, bool more) {
  if (queue_.empty() && link.send(header, payload, more)) return;
  auto reply = std::make_unique<Reply>();
  reply->frame = OwnedFrame(header, payload);
  enqueue(std::move(reply));
}

void Responder::say_acknowledgements(Link& link) {
  if (acknowledgements_ == 0) return;
  hurried_ = false;
  say(link, bytes_of(wire::BaseHeader{.kind = wire::Kind::kAck, .id = std::exchange(acknowledgements_, 0)}),
      {}, true);
}

void Responder::answer(Link& link, wire::Refusal refusal, Bytes result) {
  say_acknowledgements(link);
  say(link, bytes_of(last_result(refusal)), result);
}

void Responder::answer_read(Link& link, RxContext& inbox, const Grant& grant, std::optional<Window> window) {
  say_acknowledgements(link);
  auto reply = std::make_unique<Reply>();
  reply->read.reset(new LongRead{inbox, LastingGrant(grant), ChunkSender(grant.memory.size(), window)});
  enqueue(std::move(reply));
}

bool Responder::pump_read(Link& link, LongRead& read, ptrdiff_t& allowance) {
  const Grant* grant = read.grant.get();
  if (grant == nullptr) return link.send(bytes_of(last_result(wire::Refusal::kRegionClosed)), {}, false);
  if (!read.stream.pump(link, grant->memory, {.kind = wire::Kind::kResult}, 0, allowance)) return false;
  report_read(read.inbox, *grant);
  return true;
}

bool Responder::pump(Link& link, ptrdiff_t& allowance) {
  while (!queue_.empty()) {
    Reply& reply = queue_.front();
    if (!(reply.read ? pump_read(link, *reply.read, allowance) : reply.frame.send(link))) return false;
    queued_bytes_ -= queue_.pop_front()->cost();
  }
  if (acknowledgements_ == 0) return true;
  if (!link.send(bytes_of(wire::BaseHeader{.kind = wire::Kind::kAck, .id = acknowledgements_}), {}, false))
    return false;
  acknowledgements_ = 0;
  hurried_ = false;
  return true;
}

void Responder::drop_reads() noexcept {
  auto next =
      std::find_if(queue_.begin(), queue_.end(), [](const Reply& reply) { return reply.read != nullptr; });
  if (next != queue_.end()) acknowledgements_ = 0;
  while (next != queue_.end()) OwningList<Reply>::take(*next++);
}

}  // namespace weft
