// What passes between a TxQueue, which decides whose turn it is, and the protocol that takes the turn.
#pragma once

#include <map>
#include <unordered_map>

#include "engine/tx/credit.h"
#include "engine/tx/tx_operation.h"

namespace weft {

// Where an operation stands after its turn.
enum class Progress : uint8_t {
  // The link or the allowance has no more room.
  kBlocked,
  kAwaitsCts,
  // Its last frame has left.
  kSent
};

// The operations whose data waits for a CTS, by transfer id.
class AwaitingCts {
 public:
  uint32_t unused_id() {
    do {
      ++last_id_;
    } while (operations_.contains(last_id_));
    return last_id_;
  }
  void add(TxOperation& operation) {
    operations_.emplace(operation.request.id, &operation);
    operation.phase = TxOperation::Phase::kAwaitingCts;
  }
  // Null if there is none.
  TxOperation* take(uint32_t id) noexcept {
    const auto node = operations_.extract(id);
    return node.empty() ? nullptr : node.mapped();
  }
  // The peer may still know the ids that `earlier` gave out.
  void avoid_ids_of(const AwaitingCts& earlier) { last_id_ = earlier.last_id_; }
  [[nodiscard]] size_t size() const { return operations_.size(); }

 private:
  std::unordered_map<uint32_t, TxOperation*> operations_;
  uint32_t last_id_ = 0;
};

// The operations whose source the link may refer to until they are answered.
using Loans = std::map<const TxOperation*, Loan>;

struct Turn {
  Link& link;
  Allowance& allowance;
  AwaitingCts& awaiting_cts;
  Loans& loans;
  const Credit& credit;
  // The peer has asked us to keep the data of messages until they are matched.
  bool throttled;
  // The peer's receives have been waiting for our long messages, so those may be pushed too.
  bool invited;
  // Our endpoint has closed, so data goes unasked wherever the peer can take it.
  bool lingering;
};

// Sends the kData frames of a message or a write.
inline Progress stream_data(TxOperation& operation, const Turn& turn) {
  assert(operation.phase == TxOperation::Phase::kStreaming);
  const uint32_t id = operation.request.id;
  // An operation that was withdrawn while it waited for its CTS tells the peer only once that has come.
  // Any sooner, the notice could cross the CTS, which would then name an unknown transfer.
  if (operation.withdrawn) [[unlikely]] {
    operation.wants_answer = false;
    const wire::Chunk end = wire::chunk(wire::Kind::kData, wire::kWithdrawn, id);
    return turn.link.send(wire::encode(end), {}, false) ? Progress::kSent : Progress::kBlocked;
  }
  Loan* const loan =
      !turn.lingering && operation.chunks_out->worth_a_loan(turn.link) ? &turn.loans[&operation] : nullptr;
  operation.wants_answer |= loan != nullptr || operation.chunks_out->lends_source(turn.link);
  const uint8_t last_flags = operation.wants_answer ? wire::kWantsAnswer : wire::kNoFlags;
  return operation.chunks_out->pump(turn.link, operation.source, wire::Kind::kData, id, last_flags,
                                    turn.allowance, loan)
             ? Progress::kSent
             : Progress::kBlocked;
}

// Sends an operation that is one frame, with its source as the payload.
inline Progress send_whole(const TxOperation& operation, Link& link, Bytes header) {
  return link.send(header, operation.source.plain_bytes(), false) ? Progress::kSent : Progress::kBlocked;
}

}  // namespace weft
