#pragma once

#include "base/bet.h"
#include "engine/tx/turn.h"

namespace weft {

class TxQueue;

// Why operations end before their time, and so what becomes of them.
struct Teardown {
  enum class Reason : uint8_t {
    // Nothing more can leave. Every operation fails.
    kLinkLost,
    // The same, but the peer said goodbye, so a lost inject gets no error entry: programs that close while
    // their peers still send cannot handle an error without a context.
    kPeerLeft,
    // What is worth a copy still leaves, from the queue of `heir`.
    kEndpointCloses,
    // The same for the operations of `context` alone, which keep their places.
    kContextCloses,
    // The program has cancelled one operation.
    kCancelled,
  };

  Reason reason;
  // Null if nobody is to be told.
  const Failure* cause;
  const TxContext* context = nullptr;
  TxQueue* heir = nullptr;
};

// The operations that we have started in one session, from posting to completion. It keeps their order, and
// gives each its turn; what it does with the turn is its protocol's business.
//
//   queued_ --+-- one frame, or streaming unasked ------------------+-- unanswered_, if it wants an answer
//             +-- RTS -- unmatched_ -- CTS -- cleared_ -- streaming +
class TxQueue {
 public:
  explicit TxQueue(Link& link) : credit_(link.traits().first_credit), link_(link) {}
  // The queue of a link that has outlived its endpoint. What it inherits is posted anew to `tx`.
  TxQueue(Link& link, TxContext& tx) : credit_(0), link_(link), lingering_tx_(&tx) {}

  // Whether an eager message may go straight to the link.
  [[nodiscard]] bool clear() const {
    return queued_.empty() && cleared_.empty() && !throttled() && !held_ && !paused_ && long_reads_ == 0;
  }
  // Whether anything remains to be sent, now or when the peer asks.
  [[nodiscard]] bool unsent() const { return !queued_.empty() || !unmatched_.empty() || !cleared_.empty(); }
  // Whether an operation cannot go on until the peer does something.
  [[nodiscard]] bool awaits_peer() const { return unsent() || !only_forsaken_reads_unanswered(); }
  [[nodiscard]] bool empty() const { return !unsent() && unanswered_.empty(); }
  [[nodiscard]] bool awaits_match() const { return !unmatched_.empty(); }
  [[nodiscard]] bool throttled() const { return throttle_ != wire::Throttle::kOff; }
  [[nodiscard, gnu::always_inline]] Credit& credit() { return credit_; }
  [[nodiscard]] HandleOffers& handle_offers() { return readers_.handles; }
  [[nodiscard]] bool is_streaming() const {
    return !cleared_.empty() ||
           (!queued_.empty() && queued_.begin()->phase == TxOperation::Phase::kStreaming);
  }
  // Whether an operation that went through it has completed without an answer.
  [[nodiscard]] bool has_completed_unanswered() const { return completed_unanswered_; }
  // Whether an injected write or atomic has left that would get no error entry if the session ended now.
  [[nodiscard]] bool has_unanswered_injects() const;
  // Counts no further than `limit`.
  [[nodiscard]] size_t count_operations_of(const TxContext& tx, size_t limit) const;

  // Sends it now if it is one frame and nothing is in its way; otherwise hands it back.
  Pooled<TxOperation> try_now(Pooled<TxOperation> operation);
  // Only pump() may come between these two. The second gives an inject's buffer back to the program.
  void enqueue(Pooled<TxOperation> operation);
  void copy_unsent_inject() noexcept;
  // Returns false if it stopped for lack of room or allowance.
  bool pump(Allowance& allowance);

  // For a peer that is away: completes the oldest unanswered read by direct access, if it can. Its answer is
  // dropped when it comes.
  bool finish_read_directly(DirectReads& reads);

  // For the quick paths. The operation has been sent, and has no result.
  [[gnu::always_inline]] void await_answer(Pooled<TxOperation> operation) {
    operation->phase = TxOperation::Phase::kAwaitingAnswer;
    unanswered_.push_back(std::move(operation));
  }
  // The operation that was sent last, if it awaits its answer and may stand for one more.
  [[gnu::always_inline]] TxOperation* repeatable() {
    return !unanswered_.empty() && unanswered_.back().repeats < most_repeats_ ? &unanswered_.back() : nullptr;
  }

  // Nothing starts while it is paused.
  void set_paused(bool paused) { paused_ = paused; }

  // What the peer says.
  void on_features(wire::Features common) {
    most_repeats_ = (common & wire::kRepeats) != 0 ? kMostRepeats : 0;
  }
  void on_throttle(wire::Throttle level);
  void on_invitation(bool on) { invited_ = on; }
  // A lingering queue is never held: it is bounded, and the peer may wait for its end before it reads.
  void on_hold(bool on) { held_ = on; }
  void on_cts(const wire::Cts& cts);
  void on_acknowledgement(uint32_t count);
  void on_result(const wire::Chunk& chunk, Bytes payload);
  std::byte* place_for_result(size_t size);

  // Ends an operation of which nothing has left. Returns whether there was one with that context.
  bool cancel(const TxContext& tx, const void* context) noexcept;
  // Ends operations early, and gives their buffers back to the program. False if that is not possible while
  // the link lasts: the peer's device is writing to one, or a copy cannot be made.
  bool tear_down(const Teardown& teardown) noexcept;

  template <class Visitor>
  void visit(Visitor visitor) const {
    for (const Operations* list : {&unanswered_, &cleared_, &unmatched_, &queued_}) {
      for (const TxOperation& operation : *list) visitor(operation);
    }
  }

 private:
  using Operations = OwningList<TxOperation, Pooled<TxOperation>>;

  // Repeats take no room in the transmit queue, so this is what keeps their number bounded.
  static constexpr uint16_t kMostRepeats = 255;

  [[nodiscard]] bool lingering() const { return lingering_tx_ != nullptr; }
  Turn turn(Allowance& allowance) {
    return {link_, allowance, awaiting_cts_, readers_, credit_, throttled(), invited_, lingering()};
  }
  [[nodiscard]] bool must_wait(const TxOperation& operation) const;
  bool see_to_credit(const Turn& turn);
  [[nodiscard]] bool only_forsaken_reads_unanswered() const;
  bool try_read_directly(TxOperation& read);
  void forsake(TxOperation& operation) noexcept;
  Operations* next_to_serve(const Turn& turn);
  size_t stop_waiting_for_cts() noexcept;
  void clear_to_send(TxOperation& operation) noexcept;
  void on_sent(Pooled<TxOperation> operation) noexcept;
  void forget_read(const TxOperation& operation) noexcept;
  TxOperation& oldest_unanswered();

  // In tx_teardown.cpp: the three things that can become of an operation.
  void drop(TxOperation& operation, const Teardown& teardown) noexcept;
  void bequeath(TxOperation& operation, const Teardown& teardown);
  bool disown(TxOperation& operation, bool goes, const Failure& cause);

  Credit credit_;
  // In the order of posting. Only the first can be past Phase::kQueued.
  Operations queued_;
  // Messages whose RTS has left.
  Operations unmatched_;
  // Messages whose CTS has come.
  Operations cleared_;
  // In the order in which their answers will come.
  Operations unanswered_;
  // All of `unmatched_`, and a write at the head of `queued_`.
  AwaitingCts awaiting_cts_;
  Readers readers_;
  uint32_t unanswered_reads_ = 0;
  uint32_t long_reads_ = 0;
  // Bytes that later operations have sent while cleared data was waiting, less those that it has sent since.
  Allowance overtaken_by_ = 0;
  wire::Throttle throttle_ = wire::Throttle::kOff;
  bool held_ = false;
  bool invited_ = false;
  bool paused_ = false;
  bool completed_unanswered_ = false;
  uint16_t most_repeats_ = 0;
  // The bet that the target will answer a read before we make it directly.
  Bet target_answers_;
  Link& link_;
  TxContext* lingering_tx_ = nullptr;
  // For the result of the oldest unanswered operation.
  Upload upload_;
};

}  // namespace weft
