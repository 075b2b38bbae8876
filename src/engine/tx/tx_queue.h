#pragma once

#include <unordered_map>

#include "engine/tx/tx_operation.h"

namespace weft {

// The operations that this side has started on one session, from posting to completion.
//
//   queued --+-- one frame ------------------------------------+-- sent, if it wants an answer
//            +-- announced and pushed -- streaming ------------+
//            +-- announced -- fetched by the peer -- streaming +
//
// They leave in order. An announced message then steps aside, so that it holds up nothing while it waits
// for its receive; a write stays at the head until its last byte has left.
class TxQueue {
 public:
  // Whether a message of one frame may go straight to the link.
  [[nodiscard]] bool clear() const { return queued_.empty() && !throttled_ && long_reads_ == 0; }
  // Whether anything remains to be sent, now or when the peer asks.
  [[nodiscard]] bool unsent() const { return !queued_.empty() || !announced_.empty() || !fetched_.empty(); }

  // Sends it now if it is one frame and nothing is in its way; otherwise hands it back.
  Pooled<TxOperation> try_now(Link& link, Pooled<TxOperation> operation);
  // It has been sent, and has no result.
  [[gnu::always_inline]] void await_answer(Pooled<TxOperation> operation) {
    operation->phase = TxOperation::Phase::kSent;
    sent_.push_back(std::move(operation));
  }
  // The operation that was sent last, if it awaits its answer and may stand for one more.
  [[gnu::always_inline]] TxOperation* repeatable() {
    return !sent_.empty() && sent_.back().repeats < kMostRepeats ? &sent_.back() : nullptr;
  }
  void enqueue(Pooled<TxOperation> operation);
  // Returns false if it stopped for lack of room or allowance.
  bool pump(Link& link, ptrdiff_t& allowance);

  void on_throttle(bool on) { throttled_ = on; }
  void on_fetch(const wire::Cts& fetch);
  void on_acknowledgement(uint32_t count);
  void on_result(const wire::Chunk& chunk, Bytes payload);
  std::byte* place_for_result(size_t size);

  // If the peer left in good order, a lost inject gets no error entry: programs that close while their
  // peers still send cannot handle an error without a context.
  void fail_all(const Failure& cause, bool peer_left) noexcept;
  // Before the last pump(): drops what is too large to copy, and lets the rest go without waiting for
  // anything. With no `cause`, nothing is reported from now on.
  void wind_down(const Failure* cause) noexcept;
  // As Session::let_go(). What wind_down() would send still goes, from a copy.
  bool let_go(Link& link, const CompletionSinks& sinks, const Failure& cause) noexcept;

  template <class Visitor>
  void visit(Visitor visitor) const {
    for (const Operations* list : {&sent_, &fetched_, &parked_, &queued_}) {
      for (const TxOperation& operation : *list) visitor(operation);
    }
  }

 private:
  using Operations = OwningList<TxOperation, Pooled<TxOperation>>;

  // Repeats take no room in the transmit queue, so this is what keeps their number bounded.
  static constexpr uint16_t kMostRepeats = 255;

  [[nodiscard]] bool must_wait(const TxOperation& operation) const;
  [[nodiscard]] bool is_one_frame(const Link& link, const TxOperation& operation) const;
  [[nodiscard]] bool may_skip_match(const TxOperation& operation) const;
  static bool send_one_frame(Link& link, TxOperation& operation);
  bool announce(Link& link, TxOperation& operation);
  static bool stream(Link& link, TxOperation& operation, ptrdiff_t& allowance);
  void on_sent(Pooled<TxOperation> operation) noexcept;
  TxOperation& oldest_unanswered();
  void disown(TxOperation& operation, bool goes, const Failure& cause);

  Operations queued_;
  // Announced messages. These and an announced write are also in `announced_`.
  Operations parked_;
  Operations fetched_;
  // In the order in which their answers will come.
  Operations sent_;
  std::unordered_map<uint32_t, TxOperation*> announced_;
  uint32_t last_id_ = 0;
  uint32_t unanswered_reads_ = 0;
  // The target reads memory for these as its link makes room, so a later write could overtake them.
  uint32_t long_reads_ = 0;
  bool throttled_ = false;
  bool winding_down_ = false;
};

}  // namespace weft
