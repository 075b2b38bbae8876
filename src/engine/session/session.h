#pragma once

#include <unordered_map>

#include "engine/rma/last_rma_header.h"
#include "engine/transfer/responder.h"
#include "engine/tx/tx_queue.h"
#include "transport/shm/shm_link.h"

namespace weft {

class Endpoint;

// The first takes only tiny payloads on shared memory, and makes no call.
enum class Way { kStraightToRing, kAnyLink };

// The engine's conversation over one link. Its endpoint owns it. When the link ends, or the peer breaks
// the protocol, the session is retired at the next round, away from any call that is using it.
class Session final : public Task, public Listed<>, private LinkUser, private Budget::Debtor {
 public:
  // A link that was accepted has no peer until it is greeted.
  Session(Endpoint& endpoint, std::unique_ptr<Link> link, Peer* peer);
  ~Session() override;

  void greet(Bytes user_data = {});
  // Takes the peer's greeting as said: a passive endpoint heard it.
  void assume_greeted() {
    greeted_ = true;
    listen(true);
  }

  // The path of a small message that needs no answer. False if it has to be submitted instead.
  template <Way kWay = Way::kAnyLink>
  [[gnu::always_inline]] bool try_send(Bytes header, Bytes payload) {
    if (unheard_ <= 0) [[unlikely]]
      return false;
    const bool sent = kWay == Way::kStraightToRing
                          ? quick_ring_ != nullptr && quick_ring_->send_tiny(header, payload)
                          : payload.size() < quick_limit_ && link_->send(header, payload, false);
    if (!sent) [[unlikely]]
      return false;
    unheard_ -= static_cast<ptrdiff_t>(Budget::kOverhead + payload.size());
    return true;
  }
  // The same for a request that is answered without data. `operation` holds only how it is to end.
  [[gnu::always_inline]] bool try_request(Pooled<TxOperation>& operation, Bytes header, Bytes payload) {
    if (!try_send(header, payload)) return false;
    operation->source = Buffer(nullptr, payload.size());
    requests_.await_answer(std::move(operation));
    return true;
  }
  // Sends an injected write or atomic as a repeat of the previous one, whose Transmit then stands for both.
  template <Way kWay, class Request>
  [[gnu::always_inline]] bool try_repeat(const TxContext& tx, const OpContext& op_context,
                                         const wire::WithSegment<Request>& next, Bytes payload) {
    TxOperation* last = requests_.repeatable();
    if (last == nullptr || &last->tx != &tx || last->op_context != op_context || !last->is_like(next))
        [[unlikely]]
      return false;
    const wire::Repeat repeat{wire::with_id({.kind = wire::Kind::kRepeat}, next.request.data),
                              next.segment.address};
    if (!try_send<kWay>(bytes_of(repeat), payload)) [[unlikely]]
      return false;
    ++last->repeats;
    return true;
  }
  // If it throws, the operation was not accepted.
  void submit(Pooled<TxOperation> operation);

  // Another endpoint has taken the peer's address. The session gets no more requests, but lasts until its
  // link ends: an endpoint that has closed may still be sending what it had accepted.
  void supersede() noexcept;

  // Hands the link and what it must still carry to a LingeringLink. Unfinished operations end with `cause`,
  // or silently with none. Only destruction may follow.
  void close(bool say_goodbye, const Failure* cause) noexcept;
  // Ends all that depends on the session, after which only destruction may follow.
  void abort(const Failure& cause, bool peer_left) noexcept;

  // Ends the operations of the context that has `sinks` with `cause`, and gives up their buffers. False if
  // only closing the link can do that: the peer's device is writing to one, or there is no memory for a copy.
  bool let_go(const CompletionSinks& sinks, const Failure& cause) noexcept;

  // For arrivals and the target.
  void expect(uint32_t id, Ref<InboundTransfer> arrival);
  void fetch(uint32_t id, size_t size, std::optional<Window> window);
  void note_buffered(size_t bytes);
  void answer(wire::Refusal refusal, uint8_t request_flags = wire::kNoFlags) {
    refusal == wire::Refusal::kNone ? replies_.acknowledge(request_flags) : replies_.answer(*link_, refusal);
  }
  // Runs `step`, which speaks on the session from outside its link's callbacks and must not fail its caller.
  template <class Step>
  void attempt(Step step) noexcept {
    try {
      if (!end_) step();
      pump();
    } catch (const std::exception&) {
      on_end(Failure::current());
    }
  }

  [[nodiscard]] Endpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] Link& link() const { return *link_; }
  [[nodiscard]] bool has_peer() const { return peer_ != nullptr; }
  [[nodiscard]] Peer& peer() const { return *peer_; }
  [[nodiscard]] bool greeted() const { return greeted_; }
  [[nodiscard]] uint64_t incarnation() const { return incarnation_; }
  [[nodiscard]] bool superseded() const { return superseded_; }
  [[nodiscard]] bool heard_goodbye() const { return heard_goodbye_; }
  [[nodiscard]] const TxQueue& requests() const { return requests_; }
  [[nodiscard]] size_t arrival_count() const { return arrivals_.size(); }
  Responder& replies() { return replies_; }

 private:
  bool poll() override;
  void on_failure(const Failure& failure) noexcept override { on_end(failure); }
  void on_budget_restored() noexcept override { activate(); }

  void on_frame(Bytes header, Bytes payload) override;
  void on_frames(std::span<const Frame> frames) override;
  std::byte* place_for(Bytes header, size_t size) override;
  void on_batch_end() override;
  void on_room() override { pump(); }
  void on_end(const Failure& cause) noexcept override;

  void on_other_frame(Bytes header, Bytes payload);
  wire::Chunk take_chunk(Bytes header);
  void on_update(Bytes header, Bytes payload);
  void on_first_frame(Bytes header, Bytes payload);
  template <Reach kReach, size_t kLongest>
  const Frame* deliver_run(const Frame* next, const Frame* end) noexcept;
  const Frame* deliver_indexed_run(const Frame* next, const Frame* end) noexcept;
  const Frame* serve_run(const Frame* next, const Frame* end) noexcept;
  void on_message(const wire::Message& message, Bytes payload);
  void on_stray_message(const wire::BaseHeader& base);
  void on_announce(const wire::Rts& announce);
  void on_data(const wire::Chunk& chunk, Bytes payload);
  InboundTransfer& arrival(uint32_t id);

  void join(Peer& peer);
  void listen(bool on) noexcept;
  void allow_quick_sends(bool allowed) noexcept;
  void leave_peer() noexcept;
  void say_throttle(bool on);
  void pump();
  void abandon_arrivals(const Failure* cause) noexcept;

  Endpoint& endpoint_;
  Ref<Peer> peer_;
  std::unique_ptr<Link> link_;
  // try_send() takes payloads shorter than this. It is zero until submit() has found the way clear.
  size_t quick_limit_ = 0;
  // The link, while it is shared memory and the way is clear.
  shm::ShmLink* quick_ring_ = nullptr;
  // RxContext 0 from the greeting to the end, and otherwise null.
  RxContext* usual_inbox_ = nullptr;
  // How much more may be sent before the link is read: a sender that never looks at its completions
  // must still hear when it is throttled.
  ptrdiff_t unheard_;
  // Whether frames are acted on: from the greeting to the end.
  bool listening_ = false;
  bool greeted_ = false;
  bool heard_goodbye_ = false;
  bool superseded_ = false;
  bool throttling_ = false;
  uint8_t rounds_since_end_ = 0;
  LastRmaHeader last_rma_header_;
  Responder replies_;
  TxQueue requests_;
  std::unordered_map<uint32_t, Ref<InboundTransfer>> arrivals_;
  // Buffered since the peer was throttled.
  size_t overdraft_ = 0;
  uint64_t incarnation_ = 0;
  std::optional<Failure> end_;
};

}  // namespace weft
