#pragma once

#include "engine/session/session_table.h"
#include "engine/tx/eager.h"
#include "engine/tx/quick_update.h"

namespace weft {

// Takes the sends of an endpoint that has no sessions, as Initiator::post() would.
class DatagramSender {
 public:
  virtual bool post(TxContext& tx, const Send& send, const Buffer& source) = 0;

 protected:
  ~DatagramSender() = default;
};

// Where a program's operations enter the engine. It finds the session for each, and has the operation's
// protocol prepare it.
class Initiator {
 public:
  explicit Initiator(SessionTable& sessions) : directory_(sessions.local().directory), sessions_(sessions) {}

  // The endpoint can then do nothing but send and receive.
  void send_through(DatagramSender& datagrams) { datagrams_ = &datagrams; }

  // The general forms. Each returns false if the transmit queue is full, and throws if the request is wrong.
  bool post(TxContext& tx, const Send& send, const Buffer& source);
  bool post(TxContext& tx, const RemoteAccess& access);
  bool post(TxContext& tx, const AtomicUpdate& update);

  // The quick forms, for one small buffer of host memory and a peer with a session. If one returns false,
  // nothing was sent and the operation has to be posted.
  template <Way kWay = Way::kAnyLink>
  [[gnu::always_inline]] bool try_send(TxContext& tx, const Send& send, Bytes payload) {
    const uint64_t flags = send.op_context.flags;
    Session* session = quick_session(send.destination, flags, payload.size());
    if (session == nullptr) return false;
    if (kWay == Way::kStraightToRing) return try_send_to_ring(*session, tx, send, payload);
    const bool wants_answer = send_wants_answer(session->link(), flags);
    const wire::Eager header = eager_header(send, wants_answer);
    if (wants_answer) {
      if (tx.full()) return false;
      auto operation = tx.begin(TxOperation::Kind::kSend, send.op_context, send.completion_flags());
      operation->request.space = send.space;
      operation->request.tag = send.tag;
      return session->try_request(operation, wire::encode(header), payload);
    }
    if ((flags & kNoEntry) == 0) tx.sinks.reserve(tx.operations.taken() + 1);
    if (!session->try_send(wire::encode(header), payload)) return false;
    tx.sinks.succeed(send.op_context, kMessages, completion_of(send, payload), payload.size());
    return true;
  }
  // `Update` is a QuickWrite or a QuickAtomic. Only a repeat goes straight to the ring.
  template <Way kWay = Way::kAnyLink, class Update>
  [[gnu::always_inline]] bool try_update(TxContext& tx, fi_addr_t destination, const OpContext& op_context,
                                         const Update& update, Bytes payload) {
    Session* session = quick_session(destination, op_context.flags, payload.size());
    if (session == nullptr) return false;
    const bool injected = (op_context.flags & kNoEntry) != 0;
    if (injected && try_repeat<kWay>(*session, tx, op_context, update, payload)) [[likely]]
      return true;
    if (kWay == Way::kStraightToRing || tx.full()) return false;
    auto operation = tx.begin(Update::kKind, op_context, Update::kCompletionFlags);
    if (injected) update.record_in(*operation);
    const bool awaited = !injected || !tx.sinks.allows(kQuickUpdates);
    const auto header = update.header(data_flag_of(op_context) | (awaited ? wire::kNoFlags : wire::kNoHurry));
    return session->try_request(operation, wire::encode(header), payload);
  }

  // By whichever form will do.
  bool send(TxContext& tx, const Send& send, Bytes payload) {
    return try_send(tx, send, payload) || post(tx, send, Buffer(payload.data(), payload.size()));
  }

 private:
  // The flags with which an operation takes the general form.
  static constexpr uint64_t kGeneralFlags = FI_FENCE | FI_MATCH_COMPLETE | FI_TRIGGER;

  [[nodiscard, gnu::always_inline]] Session* quick_session(fi_addr_t address, uint64_t flags,
                                                           size_t size) const {
    const bool ordinary =
        (flags & kGeneralFlags) == 0 && ((flags & FI_INJECT) == 0 || size <= limits::kInjectSize);
    return ordinary ? directory_.routed_session(address) : nullptr;
  }

  [[gnu::always_inline]] static Completion completion_of(const Send& send, Bytes payload) {
    return {{send.op_context.context, send.completion_flags(), payload.size()}};
  }

  // It makes no call, so it takes only a send whose success is at most one entry that wakes nobody.
  [[gnu::always_inline]] static bool try_send_to_ring(Session& session, TxContext& tx, const Send& send,
                                                      Bytes payload) noexcept {
    const uint64_t flags = send.op_context.flags;
    if ((flags & kAnsweredLevels) != 0 || !tx.sinks.allows(kQuickMessages)) return false;
    const bool writes_entry = tx.sinks.writes_entry(flags);
    CompletionQueue& queue = *tx.sinks.bound().queue;
    if (writes_entry && !queue.takes_quietly(tx.operations.taken() + 1)) return false;
    if (!session.try_send<Way::kStraightToRing>(wire::encode(eager_header(send, false)), payload))
      return false;
    if (writes_entry) queue.push_quietly(completion_of(send, payload));
    return true;
  }

  // Sends an inject as a repeat of the operation before it, whose TxOperation then stands for both.
  template <Way kWay, class Update>
  [[gnu::always_inline]] static bool try_repeat(Session& session, const TxContext& tx,
                                                const OpContext& op_context, const Update& update,
                                                Bytes payload) {
    TxOperation* last = session.repeatable();
    if (last == nullptr || &last->tx != &tx || last->op_context != op_context || !update.repeats(*last))
        [[unlikely]]
      return false;
    const wire::Repeat repeat = wire::repeat(static_cast<uint32_t>(update.data), update.segment.address);
    if (!session.try_send<kWay>(wire::encode(repeat), payload)) [[unlikely]]
      return false;
    ++last->repeats;
    return true;
  }

  const PeerDirectory& directory_;
  SessionTable& sessions_;
  DatagramSender* datagrams_ = nullptr;
};

}  // namespace weft
