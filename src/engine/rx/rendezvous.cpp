#include "engine/rx/rendezvous.h"

#include "base/event/idleness.h"
#include "engine/rx/match_queue.h"
#include "engine/transfer/chunk_receiver.h"
#include "transport/thresholds.h"

namespace weft {
namespace {

// After the CTS, a piece that we pull is wasted if the sender resumes meanwhile. The longer it has been away,
// the less likely that is.
constexpr size_t kPieceGrowth = 8;
constexpr size_t kLargestPieceOverFirst = 16;

class RendezvousReceive final : public SplitMessage, private DevicePull::Listener {
 public:
  RendezvousReceive(Inbound& from, const Envelope& envelope, const wire::BaseHeader& rts,
                    std::optional<Window> source, Bytes payload)
      : from_(&from),
        rx_(*from.rx),
        peer_(from.peer),
        envelope_(envelope),
        id_(rts.id),
        state_((rts.flags & wire::kUnsolicited) != 0 ? State::kReceiving : State::kOwesCts),
        source_(state_ == State::kOwesCts ? source : std::nullopt),
        piece_(from.responder.link().traits().first_pull),
        unpulled_(envelope.size),
        chunks_(envelope.size),
        handle_(HandleCopy::offered_in(payload, from.responder.link())) {}
  ~RendezvousReceive() override {
    if (bounce_) rx_.budget.refund(envelope_.size);
  }

  void on_matched(Pooled<Receive> receive) noexcept override {
    assert(!receive_ && unexpected == nullptr);
    receive_ = std::move(receive);
    switch (state_) {
      case State::kOwesCts: return fetch();
      case State::kReceiving: return;
      case State::kReceived: return complete();
      case State::kLost:
        return fail_receive(
            rx_.sinks,
            {FI_ECONNRESET, "the sender of the claimed message went away before its data was fetched"});
    }
  }

  std::byte* place_for(size_t size) override { return chunks_.place_for(destination(), upload_, size); }
  void take(const wire::Chunk& chunk, Bytes payload) override {
    if (device_pull_) fail(FI_EPROTO, "it sent data that was not asked for");
    if (handle_) handle_->stop();
    chunks_.take(destination(), upload_, chunk, payload);
  }

  wire::Refusal finish() override {
    chunks_.require(std::min(unpulled_, destination().size()));
    unlink();
    if (reads_if_asked_ != nullptr)
      from_->transfers.fetch_policy.on_received(unpulled_ == 0, reads_if_asked_->is_offering());
    if (state_ == State::kLost) return wire::Refusal::kNoSuchContext;
    state_ = State::kReceived;
    from_ = nullptr;
    complete();
    return wire::Refusal::kNone;
  }

  void abandon(const Failure* cause) noexcept override {
    unlink();
    device_pull_.reset();
    chunks_.withdraw();
    stop_device();
    state_ = State::kLost;
    from_ = nullptr;
    if (cause != nullptr) {
      fail_receive(rx_.sinks, *cause);
    } else if (rx_.queue->shared && envelope_.space != Space::kCollective) {
      // The receive belongs to the shared context, which lives on.
      fail_receive(rx_.queue->own_sinks(),
                   {FI_ECONNABORTED, "the endpoint that its message was coming through was closed"});
    }
    receive_.reset();
    if (unexpected != nullptr) rx_.queue->withdraw(*unexpected);
  }

  bool pull(DirectReads& reads) noexcept override {
    const bool pulled = pull_piece(reads);
    if (pulled && unpulled_ != 0) return true;
    source_.reset();
    if (pulled) {
      // The sender still ends the transfer with an empty chunk, for which the program need not wait.
      unlink();
      chunks_.note_filled();
      complete();
    }
    if (std::exchange(pulls_first_, false)) send_cts();
    return pulled;
  }

  bool copy_by_handle() noexcept override {
    if (!handle_) return false;
    const HandleCopy::State state = handle_->advance(from_->transfers.mappings, destination(), unpulled_);
    if (state == HandleCopy::State::kUnderWay) return true;
    handle_.reset();
    send_cts(state == HandleCopy::State::kCopied);
    return true;
  }

  void finish_device_pull() noexcept override {
    device_pull_.reset();
    if (unpulled_ != 0 || !receive_) return send_cts();
    unlink();
    complete();
    wire::Cts has_all = wire::cts(id_, 0);
    has_all.base.flags |= wire::kLast;
    Responder& responder = from_->responder;
    responder.send_from_outside([&] { responder.send(wire::encode(has_all)); });
  }

  bool release_receive(const Failure& cause) noexcept override {
    // A collective belongs to the endpoint, and goes on.
    if (!receive_ || envelope_.space == Space::kCollective) return true;
    if (!chunks_.try_withdraw(from_->responder.link())) return false;
    stop_device();
    state_ = State::kLost;
    if (device_pull_ && !is_linked()) {
      device_pull_.reset();
      on_pulled(false);
    }
    fail_receive(rx_.queue->own_sinks(), cause);
    return true;
  }

 private:
  // How far the data has got. Whether the message has been matched is a separate matter.
  enum class State : uint8_t { kOwesCts, kReceiving, kReceived, kLost };

  void fetch() noexcept {
    state_ = State::kReceiving;
    unpulled_ = receive_ ? std::min(envelope_.size, receive_->buffer.size()) : 0;
    if (handle_) return from_->transfers.copy_soon(*this);
    DirectReads* const reads = source_ && unpulled_ != 0 ? from_->responder.link().direct_reads() : nullptr;
    if (source_ && reads == nullptr && start_device_pull()) return;
    // Where ranks share processors, the sender is probably not running.
    pulls_first_ = reads != nullptr && (Idleness::of_this_thread().shares_processor() ||
                                        from_->transfers.fetch_policy.pulls_at_once(
                                            unpulled_, reads->is_offering(), Clock::now()));
    if (!pulls_first_) {
      reads_if_asked_ = reads;
      return send_cts();
    }
    piece_ = largest_piece();
    from_->transfers.pull_soon(*this, *reads);
  }

  bool start_device_pull() noexcept try {
    const MutableBytes target = unpulled_ != 0 ? receive_->buffer.host_run(0, unpulled_) : MutableBytes();
    if (!target.empty() && target.size() == unpulled_)
      device_pull_ = from_->responder.link().pull(*source_, target, *this);
    return device_pull_ != nullptr;
  } catch (const std::bad_alloc&) {
    return false;
  }

  // After a failure, the CTS asks for all of the data.
  void on_pulled(bool succeeded) noexcept override {
    if (succeeded) from_->responder.link().count_direct(0, std::exchange(unpulled_, 0));
    from_->transfers.finish_device_pull_soon(*this);
  }

  void send_cts(bool copied = false) noexcept {
    if (!receive_) unpulled_ = 0;
    unlink();
    if (unpulled_ != 0) from_->transfers.expect_data(*this);
    Responder& responder = from_->responder;
    responder.send_from_outside([&] {
      if (copied) {
        chunks_.note_copied();
        return responder.send(wire::encode(wire::copied(id_, unpulled_)));
      }
      const std::optional<Window> window = chunks_.expose(responder.link(), destination(), unpulled_);
      responder.send(wire::encode(wire::cts(id_, unpulled_, window)));
    });
  }

  // The receive's buffer is about to be the program's again.
  void stop_device() noexcept {
    upload_.stop();
    if (handle_) handle_->stop();
  }

  [[nodiscard]] size_t largest_piece() const {
    return kLargestPieceOverFirst * from_->responder.link().traits().first_pull;
  }

  bool pull_piece(DirectReads& reads) noexcept {
    if (!source_ || !receive_) return false;
    const MutableBytes missing = receive_->buffer.host_run(0, unpulled_);
    // A short rest is not worth a call of its own.
    const size_t left = unpulled_ < piece_ + piece_ / 2 ? 0 : unpulled_ - piece_;
    if (missing.size() != unpulled_ || !reads.pull(*source_, missing, left)) return false;
    from_->responder.link().count_direct(0, unpulled_ - left);
    unpulled_ = left;
    piece_ = std::min(kPieceGrowth * piece_, largest_piece());
    return true;
  }

  // Where the chunks go. Those of a discarded message go nowhere.
  Buffer destination() {
    if (unexpected != nullptr && !bounce_) begin_bouncing();
    if (bounce_) return {bounce_.get(), envelope_.size};
    return receive_ ? receive_->buffer : Buffer();
  }

  void begin_bouncing() {
    if (envelope_.size > kLargestUnsolicited)
      fail(FI_EPROTO, "it sent a message of {} bytes unasked", envelope_.size);
    bounce_ = or_decline([&] { return allocate_bytes(envelope_.size); });
    state_ = State::kReceiving;
    rx_.budget.spend(envelope_.size);
    from_->flow.note_unexpected(envelope_.size);
  }

  void complete() noexcept {
    const Pooled<Receive> receive = std::move(receive_);
    if (!receive) return;
    if (bounce_) return rx_.fill(*receive, *peer_, envelope_, Bytes(bounce_.get(), envelope_.size));
    if (const auto failure = upload_.finish()) return receive->fail(rx_.sinks, envelope_.space, *failure);
    rx_.complete(*receive, *peer_, envelope_);
  }

  void fail_receive(const CompletionSinks& sinks, const Failure& cause) noexcept {
    if (const Pooled<Receive> receive = std::move(receive_)) receive->fail(sinks, envelope_.space, cause);
  }

  // Null once no more data will come. An unexpected message can outlive its session.
  Inbound* from_;
  RxContext& rx_;
  Ref<Peer> peer_;
  Envelope envelope_;
  uint32_t id_;
  State state_;
  // Where the data can be pulled from, until that fails.
  std::optional<Window> source_;
  // Whether we pull with the CTS still owed.
  bool pulls_first_ = false;
  // Null unless we could have pulled first, and chose not to.
  const DirectReads* reads_if_asked_ = nullptr;
  size_t piece_;
  // The bytes before this offset are still to come from the sender. We have pulled the rest.
  size_t unpulled_;
  ChunkReceiver chunks_;
  // Null unless the sender has offered device memory, and we have yet to answer.
  std::unique_ptr<HandleCopy> handle_;
  Upload upload_;
  Pooled<Receive> receive_;
  HeapBytes bounce_;
  std::unique_ptr<DevicePull> device_pull_;
};

// The allocator and the table of transfers take the rest.
static_assert(sizeof(RendezvousReceive) + 64 <= wire::kRtsCost - wire::kMessageCost);

}  // namespace

void receive_rts(Inbound& from, Bytes header, Bytes payload) {
  const auto rts = wire::decode<wire::Rts>(header);
  if (rts.size > limits::kMessageSize) fail(FI_EPROTO, "it sent an RTS for {} bytes", rts.size);
  if (from.rx == nullptr) {
    from.note_stray_message();
    return from.transfers.refuse(rts.base, wire::Refusal::kNoSuchContext);
  }
  const Envelope envelope = Envelope::of(rts, wire::space_of(rts.base), rts.size);
  const Ref<RendezvousReceive> message = or_decline([&] {
    return new RendezvousReceive(from, envelope, rts.base, wire::decode_source(rts, header), payload);
  });
  try {
    from.transfers.add(rts.base.id, message);
    if ((rts.base.flags & wire::kUnsolicited) != 0) from.transfers.expect_data(*message);
    from.rx->queue->match_or_keep(*from.rx, *from.peer, envelope, *message);
  } catch (const std::bad_alloc&) {
    from.transfers.remove(rts.base.id);
    throw FrameDeclined();
  }
  if (rts.size > kLargestCopied && rts.size <= from.responder.link().traits().unsolicited_limit)
    from.flow.note_long_message(message->unexpected == nullptr);
}

}  // namespace weft
