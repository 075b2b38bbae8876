#pragma once

#include "engine/job/ledger.h"
#include "engine/rma/lent_handles.h"
#include "engine/rma/lent_regions.h"
#include "engine/rma/shared_regions.h"
#include "engine/rma/updates.h"
#include "engine/rx/inbound.h"
#include "engine/session/parting.h"
#include "engine/session/silence.h"
#include "engine/tx/tx_queue.h"
#include "transport/shm/shm_link.h"

namespace weft {

// How a quick send reaches the link. kStraightToRing takes only tiny payloads on shm, and makes no call.
enum class Way { kStraightToRing, kAnyLink };

// The conversation with one lane of one peer: our operations in a TxQueue, the peer's in an Inbound, and the
// greeting and goodbye around them. It knows of its link only that frames arrive once and in order. How that
// is kept up, and over which connections, is the link's business. Only for the shortest sends does it
// look past the interface, to write into a ShmLink's ring without a call.
class Session final : public Task,
                      public Listed<>,
                      private LinkUser,
                      private Responder::Owner,
                      private Parting::Owner {
 public:
  //   kGreeting --+-- kOpen --+-- kPeerLeft
  //               +-- kDeaf --+-- kBroken, which any state can reach
  enum class State : uint8_t {
    kGreeting,  // we may send already, but the peer's Hello has yet to come
    kOpen,
    kDeaf,      // greeted while our endpoint was closing, when no operation may end any more
    kPeerLeft,  // it said goodbye
    kBroken,    // the link ended without a goodbye, or the peer broke the protocol
  };

  // Decides what greetings and ends mean for the peer.
  class Owner {
   public:
    // Calls open() or deafen(), or throws.
    virtual void on_hello(Session& session, const wire::Hello& hello, Bytes user_data) = 0;
    // Returns the cause of the session's end.
    virtual Failure on_rejected(Bytes user_data) noexcept = 0;
    virtual void on_gap(Session& session, const wire::Gap& gap) = 0;
    // As Port says.
    virtual void wake(const Peer& /*peer*/, WakeId /*id*/) noexcept {}
    [[nodiscard]] virtual Waker lasting_waker() const { return nullptr; }
    // Destroys `session`. It comes in a round of its own, away from any call that is using the session.
    virtual void on_ended(Session& session, const Failure& cause) noexcept = 0;

    // As Parting::Owner says. An owner that leaves these as they are never parts.
    [[nodiscard]] virtual bool lists_peer_of(const Session& /*session*/) const { return true; }
    [[nodiscard]] virtual bool is_spare(const Session& /*session*/) const { return false; }
    [[nodiscard]] virtual bool needs_link_of(const Session& /*session*/) const { return true; }
    virtual void on_done_with(Session& /*session*/) noexcept {}
    // Destroys `session`, in a round of its own.
    virtual void on_parted(Session& session) noexcept { on_ended(session, {FI_EPROTO, "it may not part"}); }

   protected:
    ~Owner() = default;
  };

  Session(Owner& owner, std::unique_ptr<Link> link, RegionGate& regions, const Log& log);

  // Known from the start if we dialed, and otherwise from the Hello. With no `lane`, we send nothing of our
  // own here.
  void set_peer(Peer& peer, std::optional<Lane> lane, bool dialed) {
    dialed_ = dialed;
    inbound_.peer = &peer;
    remote_lane_ = lane;
  }
  // From now on its messages, and the waits that its frames end, are counted there.
  void count_in(Ledger& ledger) {
    ledger_ = &ledger;
    account_ = ledger.account_of(*peer());
  }
  void count_message(size_t size) {
    if (account_ != nullptr) ledger_->count_message(*account_, size);
  }
  void send_hello(const wire::Hello& hello, Bytes user_data = {}) noexcept;
  // Holds our operations until the peer has greeted. After a second the peer is presumed suspended, and they
  // are sent anyway, so that they arrive even if we exit.
  void await_greeting() noexcept;
  // With no `rx`, all that the peer asks is refused.
  void open(const wire::Hello& hello, RxContext* rx);
  void deafen(const wire::Hello& hello);

  // The path of an eager message that needs no answer. False if it has to be submitted instead.
  template <Way kWay = Way::kAnyLink>
  [[gnu::always_inline]] bool try_send(Bytes header, Bytes payload) {
    if (!queue_.credit().plentiful()) [[unlikely]]
      return false;
    const bool sent = kWay == Way::kStraightToRing
                          ? quick_ring_ != nullptr && quick_ring_->send_tiny(header, payload)
                          : payload.size() < quick_limit_ && link_->send(header, payload, false);
    if (!sent) [[unlikely]]
      return false;
    queue_.credit().spend(wire::kMessageCost + payload.size());
    return true;
  }
  // The same for a request that is answered without data. `operation` holds only how it is to end.
  [[gnu::always_inline]] bool try_request(Pooled<TxOperation>& operation, Bytes header, Bytes payload) {
    if (!try_send(header, payload)) return false;
    operation->source = Buffer(nullptr, payload.size());
    queue_.await_answer(std::move(operation));
    start_waiting();
    return true;
  }
  [[gnu::always_inline]] TxOperation* repeatable() { return queue_.repeatable(); }
  // If it throws, the operation was not accepted.
  void submit(Pooled<TxOperation> operation);
  // As TxQueue::cancel().
  bool cancel(const TxContext& tx, const void* context) noexcept;
  // A frame that belongs to no operation. If it cannot be sent, the session ends.
  void send_control(Bytes header, Bytes payload = {}) noexcept;
  // Gives the session up once both sides can do without it.
  void begin_parting(Clock::duration delay) { parting().begin(delay); }
  // Before a request is prepared for it. Returns whether the request must go in another session instead.
  bool parts_before_request() {
    if (!parting_) [[likely]]
      return false;
    parting_->before_request();
    return done_;
  }
  // Ends the session at the next round.
  void on_end(const Failure& cause) noexcept override;

  // From Owner::on_ended(), instead of destroying it: has that called again after `delay`. False if it has
  // been put off once already.
  bool put_off_retiring(Clock::duration delay) noexcept;

  // After either of these, only destruction may follow. Unfinished operations end with `cause`, or silently
  // with none. The first hands the link, and what it must still carry, to a LingeringLink.
  void close(bool say_goodbye, const Failure* cause) noexcept;
  void abort(const Failure* cause, bool peer_left) noexcept;
  // One context is closing: its operations end with `cause`, and give up their buffers. False if only closing
  // the session can do that.
  bool release(const TxContext& tx, const Failure& cause) noexcept;
  bool release(const RxContext& rx, const Failure& cause) noexcept;

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool ended() const { return state_ >= State::kPeerLeft; }
  // Whether we opened it, and not the peer.
  [[nodiscard]] bool dialed() const { return dialed_; }
  [[nodiscard]] bool greeted() const { return incarnation_ != 0; }
  // The peer's, or zero until it has greeted.
  [[nodiscard]] uint64_t incarnation() const { return incarnation_; }
  // Null for a stranger, who has dialed us and not greeted yet.
  [[nodiscard]] Peer* peer() const { return inbound_.peer.get(); }
  [[nodiscard]] std::optional<Lane> remote_lane() const { return remote_lane_; }
  [[nodiscard]] bool leads_to(size_t lane) const { return remote_lane_ == lane && !done_; }
  [[nodiscard]] bool parted() const { return parting_ && parting_->both_done(); }
  [[nodiscard]] Link& link() const { return *link_; }
  [[nodiscard]] const TxQueue& queue() const { return queue_; }
  [[nodiscard]] size_t inbound_transfers() const { return inbound_.transfers.size(); }

 private:
  bool poll() override;
  void on_failure(const Failure& failure) noexcept override { on_end(failure); }

  void accept(Pooled<TxOperation> operation);
  void pump() override;
  void pump_soon() noexcept override;
  void pump_or_end() noexcept;
  void allow_quick_sends(bool allowed) noexcept;
  void check_invariants() const;
  void on_batch_end() override;
  void follow_up_batch();
  void count_wait();
  void follow_inbound_data();
  void on_room() override { pump(); }
  [[nodiscard]] bool waits_for_peer() const override {
    return has_unfinished_requests() || inbound_transfers() != 0 || needs_link();
  }

  // In session_waiting.cpp.
  bool on_idle(Clock::time_point now, bool resting) override;
  void on_timer() override;
  bool read_directly(Clock::time_point now);
  void wait_briefly_for_cts() noexcept;
  Parting& parting();
  [[nodiscard]] bool lists_peer() const override { return owner_.lists_peer_of(*this); }
  [[nodiscard]] bool is_spare() const override { return owner_.is_spare(*this); }
  [[nodiscard]] bool needs_link() const override { return owner_.needs_link_of(*this); }
  [[nodiscard]] bool has_unfinished_requests() const override {
    return state_ != State::kOpen || !queue_.empty();
  }
  void on_done() noexcept override;
  void on_both_done() noexcept override { owner_.on_parted(*this); }

  // In session_input.cpp.
  void on_frame(Bytes header, Bytes payload) override;
  void on_frames(std::span<const Frame> frames) override;
  std::byte* place_for(Bytes header, size_t size) override;
  const Frame* receive_indexed_run(const Frame* next, const Frame* end) noexcept;
  void dispatch(Bytes header, Bytes payload);
  void on_first_frame(Bytes header, Bytes payload);
  wire::Chunk take_chunk(Bytes header);

  std::unique_ptr<Link> link_;
  // try_send() takes payloads shorter than this. It is zero until the peer has greeted, and submit() has
  // found the queue clear.
  size_t quick_limit_ = 0;
  // The link, while it is shared memory and quick_limit_ is not zero.
  shm::ShmLink* quick_ring_ = nullptr;
  State state_ = State::kGreeting;
  std::optional<Lane> remote_lane_;
  bool dialed_ = false;
  // It takes no more of our requests, since we are parting.
  bool done_ = false;
  uint8_t rounds_since_end_ = 0;
  bool retiring_put_off_ = false;
  // Null unless a report is wanted.
  Ledger::Account* account_ = nullptr;
  Bet cts_comes_at_once_;
  Inbound inbound_;
  Updates updates_;
  TxQueue queue_;
  RegionGate& regions_;
  SharedRegions shared_regions_{regions_};
  LentRegions lent_regions_{regions_};
  Silence silence_;
  WakeId peer_wake_id_ = kNoWakeId;
  Owner& owner_;
  const Log& log_;
  Ledger* ledger_ = nullptr;
  uint64_t incarnation_ = 0;
  // Null until either side wants to part.
  std::unique_ptr<Parting> parting_;
  // Valid once it has ended.
  std::optional<Failure> cause_;
  LentHandles lent_handles_{regions_, queue_.handle_offers(),
                            [this] { send_control(wire::encode(wire::unmap())); }};
};

}  // namespace weft
