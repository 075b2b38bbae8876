// What passes between a TxQueue, which decides whose turn it is, and the protocol that takes the turn.
#pragma once

#include "base/reserve.h"
#include "engine/transfer/by_handle.h"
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
  MapWithReserve<uint32_t, TxOperation*> operations_;
  uint32_t last_id_ = 0;
};

// The operations whose source something else is reading.
struct Readers {
  // Afterwards neither the link nor its own device reads it.
  void recall(const TxOperation& operation) noexcept {
    loans.erase(&operation);
    downloads.erase(&operation);
  }

  // The link, which may refer to it until the operation is answered.
  MapWithReserve<const TxOperation*, Loan> loans;
  // Its own device, until the last frame has left.
  MapWithReserve<const TxOperation*, Download> downloads;
  // The peer's device. A recall leaves these alone, since the peer then discards what it has read.
  HandleOffers handles;
};

struct Turn {
  Link& link;
  Allowance& allowance;
  AwaitingCts& awaiting_cts;
  Readers& readers;
  const Credit& credit;
  // The peer has asked us to keep the data of messages until they are matched.
  bool throttled;
  // The peer's receives have been waiting for our long messages, so those may go unsolicited too.
  bool invited;
  // Our endpoint has closed, so data goes unasked wherever the peer can take it.
  bool lingering;
};

// Sends the first frame of a message or a write that takes several.
inline bool send_first_frame(const TxOperation& operation, const Turn& turn, Bytes header, bool unsolicited) {
  if (operation.source.is_host()) [[likely]]
    return turn.link.send(header, {}, unsolicited);
  return turn.readers.handles.send_first_frame(turn.link, header, operation.request.id, operation.source,
                                               unsolicited);
}

inline Progress send_withdrawal(TxOperation& operation, Link& link) {
  operation.wants_answer = false;
  const auto reason = operation.unreadable ? wire::Refusal::kCopyFailed : wire::Refusal::kNone;
  return link.send(wire::encode(wire::withdrawal(operation.request.id, reason)), {}, false)
             ? Progress::kSent
             : Progress::kBlocked;
}

// The program hears of it at once. The operation keeps its place until the peer has been told.
[[gnu::cold]] inline void withdraw_unreadable(TxOperation& operation, const Turn& turn,
                                              const Failure& cause) {
  if (operation.chunks_out->lends_source(turn.link)) turn.link.settle_pushes();
  turn.readers.recall(operation);
  operation.fail(cause);
  operation.op_context = operation.unobserved();
  operation.withdrawn = operation.unreadable = true;
}

// Sends the kData frames of a message or a write.
inline Progress stream_data(TxOperation& operation, const Turn& turn) {
  assert(operation.phase == TxOperation::Phase::kStreaming);
  // An operation that was withdrawn while it waited for its CTS tells the peer only once that has come.
  // Any sooner, the notice could cross the CTS, which would then name an unknown transfer.
  if (operation.withdrawn) [[unlikely]]
    return send_withdrawal(operation, turn.link);
  Readers& readers = turn.readers;
  Download* const download = operation.source.is_host() ? nullptr : &readers.downloads[&operation];
  Loan* const loan =
      !turn.lingering && operation.chunks_out->worth_a_loan(turn.link) ? &readers.loans[&operation] : nullptr;
  operation.wants_answer |= loan != nullptr || operation.chunks_out->lends_source(turn.link);
  const uint8_t last_flags = operation.wants_answer ? wire::kWantsAnswer : wire::kNoFlags;
  try {
    if (!operation.chunks_out->pump(turn.link, operation.source, wire::Kind::kData, operation.request.id,
                                    last_flags, turn.allowance, loan, download))
      return Progress::kBlocked;
  } catch (const CopyFailure& failure) {
    withdraw_unreadable(operation, turn, failure);
    return send_withdrawal(operation, turn.link);
  }
  if (download != nullptr) readers.downloads.erase(&operation);
  return Progress::kSent;
}

// Sends an operation that is one frame, with its source as the payload.
inline Progress send_whole(const TxOperation& operation, Link& link, Bytes header) {
  return link.send(header, operation.source.plain_bytes(), false) ? Progress::kSent : Progress::kBlocked;
}

}  // namespace weft
