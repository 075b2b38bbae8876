#pragma once

#include <vector>

#include "engine/rx/match_queue.h"
#include "engine/session/session.h"
#include "engine/tx/operations.h"
#include "transport/port.h"

namespace weft {

// Hears what becomes of a connected endpoint's one connection.
class ConnectionObserver {
 public:
  virtual void on_connected(Bytes user_data) = 0;
  // It was rejected, with user data, or could not be made.
  virtual void on_not_connected(const Failure& cause, std::optional<Bytes> user_data) noexcept = 0;
  virtual void on_disconnected() noexcept = 0;

 protected:
  ~ConnectionObserver() = default;
};

// Takes the sends of an endpoint that has no links, on the op_context of Endpoint::post().
class Outlet {
 public:
  virtual bool post(TxContext& tx, const Send& send, const Buffer& source) = 0;

 protected:
  ~Outlet() = default;
};

// An address with its peers. A connected endpoint is the same with one peer, which it never redials.
// Everything that it is bound to shares one lock, which its caller holds.
class Endpoint final : public Acceptor {
 public:
  struct Options {
    // As wire::Hello says, and not zero.
    uint64_t incarnation;
    size_t inboxes = 1;
    size_t budget = SIZE_MAX;
    Clock::duration grace{};
    // Makes it a connected endpoint.
    ConnectionObserver* connection = nullptr;
  };

  Endpoint(const Options& options, RegionTable& regions, const Log& log);
  // Drops unfinished operations, sends what had been accepted, and says goodbye.
  ~Endpoint();

  void use_address_book(const AddressTable& book);
  // `port` may be null if the endpoint will only accept(). `name` is how peers know it.
  void open(Port* port, const Address& name);
  // One context of a scalable endpoint is closing. A link that cannot let go of its buffers is closed too.
  void close_context(CompletionSinks& sinks) noexcept;
  // Instead of a port. The endpoint can then do nothing but send and receive.
  void open(Outlet& outlet) { outlet_ = &outlet; }
  // For the end of the process: sends what had been accepted, and no goodbye.
  void flush_for_exit() noexcept;

  // The quick ways, for one small buffer and a known peer. If one returns false, nothing was sent and the
  // operation has to be posted.
  template <Way kWay = Way::kAnyLink>
  [[gnu::always_inline]] bool try_send(TxContext& tx, const Send& send, Bytes payload) {
    if (kWay == Way::kStraightToRing) return try_send_straight(tx, send, payload);
    const uint64_t flags = send.op_context.flags;
    Session* session = quick_channel(send.destination, flags, payload.size());
    if (session == nullptr) return false;
    const bool answered = wants_answer(*session, flags);
    const wire::Message message = header_of(send, answered);
    const Bytes header = bytes_of(message).first(message.size());
    if (answered) {
      auto operation = tx.begin(TxOperation::Kind::kSend, send.op_context, completion_flags(send));
      return operation && session->try_request(operation, header, payload);
    }
    if ((flags & kNoEntry) == 0) tx.sinks.reserve(tx.operations.taken() + 1);
    if (!session->try_send(header, payload)) return false;
    tx.sinks.succeed(send.op_context, kMessages,
                     {{send.op_context.context, completion_flags(send), payload.size()}}, payload.size());
    return true;
  }
  // `request` is a wire::Write or a wire::Atomic of the plain form, with no base yet. Only a repeat goes
  // straight to the ring.
  template <Way kWay = Way::kAnyLink, class Request>
  [[gnu::always_inline]] bool try_update(TxContext& tx, fi_addr_t destination, const OpContext& op_context,
                                         Request request, const wire::Segment& segment, Bytes payload) {
    constexpr bool kWrite = std::is_same_v<Request, wire::Write>;
    Session* session = quick_channel(destination, op_context.flags, payload.size());
    if (session == nullptr) return false;
    const bool injected = (op_context.flags & kNoEntry) != 0;
    const bool unawaited = injected && tx.sinks.counters[kWrites] == nullptr;
    request.base = lead_of(kWrite ? wire::Kind::kWrite : wire::Kind::kAtomic, destination, op_context.flags,
                           1, unawaited ? wire::kNoHurry : wire::kNoFlags);
    const wire::WithSegment<Request> header{request, segment};
    if (injected && session->try_repeat<kWay>(tx, op_context, header, payload)) [[likely]]
      return true;
    if (kWay == Way::kStraightToRing) return false;
    auto operation = tx.begin(kWrite ? TxOperation::Kind::kWrite : TxOperation::Kind::kAtomic, op_context,
                              (kWrite ? FI_RMA : FI_ATOMIC) | FI_WRITE);
    if (!operation) return false;
    if (injected) operation->append_header(header);
    return session->try_request(operation, bytes_of(header), payload);
  }
  bool send(TxContext& tx, const Send& send, Bytes payload) {
    return try_send(tx, send, payload) || post(tx, send, Buffer(payload.data(), payload.size()));
  }

  // Posting. Each returns false if the transmit queue is full, and throws if the request is wrong.
  bool post(TxContext& tx, const Send& send, const Buffer& source);
  bool post(TxContext& tx, const RemoteAccess& access);
  bool post(TxContext& tx, const AtomicUpdate& update);

  // What a receive directed at `address` must select.
  PeerId source_id(fi_addr_t address) {
    const PeerId known = known_source_id(address);
    return known != kAnyPeer ? known : look_up_source(address);
  }
  // kAnyPeer if it would have to be looked up.
  [[nodiscard, gnu::always_inline]] PeerId known_source_id(fi_addr_t address) const {
    const Peer* peer = known_peer(address);
    return peer != nullptr && peer->fate != Peer::Fate::kLost ? peer->id : kAnyPeer;
  }
  // Posts a collective's receive, which fails if `source` dies or leaves, even before it has ever spoken.
  void await(fi_addr_t source, uint64_t tag, const Buffer& buffer, const OpContext& op_context);
  // These stand in for a collective's send or receive that has failed, so that a live partner does not wait
  // for it. They need neither the address book nor a link of our own: a partner that waits has dialed us.
  void leave_notice(PeerId partner, const Send& notice);
  void decline(PeerId partner, uint64_t tag);
  // Sends the notices whose partners have a link. Not to be called by an observer.
  void say_notices() noexcept;
  // Drops the receives that still wait. A shared receive queue would keep them after the endpoint has gone.
  void stop_awaiting(const Observer& observer) noexcept;
  // The address book no longer holds `index`.
  void forget_route(fi_addr_t index) noexcept;
  // A region has been closed.
  void withdraw_closed_regions() noexcept;

  // Connected endpoints only.
  void connect(const Address& address, Bytes user_data);
  // `link` brought `hello` to a passive endpoint.
  void accept(std::unique_ptr<Link> link, const wire::Hello& hello, Bytes user_data);
  void shut_down() noexcept;
  // Empty until connect() or accept().
  [[nodiscard]] Address connected_peer() const { return sole_peer_ ? sole_peer_->address : Address(); }

  // For sessions.
  void on_link(std::unique_ptr<Link> link) override;
  Ref<Peer> peer_at(const Address& address);
  void check_kind(const wire::Hello& hello) const;
  // False if the greeting is from an endpoint whose successor we already know.
  bool on_greeting(Peer& peer, const wire::Hello& hello, Bytes user_data);
  Failure on_rejected(Bytes user_data) noexcept;
  // Destroys `session`.
  void retire(Session& session, const Failure& cause) noexcept;
  void track(LongWrite& arrival) { writes_.push_back(arrival); }

  // Null if there is none with that index.
  RxContext* inbox(size_t index) { return index < inboxes_.size() ? inboxes_[index].get() : nullptr; }
  [[nodiscard]] bool closing() const { return closing_; }
  RegionGate& regions() { return regions_; }
  Budget& budget() { return budget_; }
  [[nodiscard]] const Log& log() const { return log_; }
  [[nodiscard]] const wire::Hello& hello() const { return hello_; }
  [[nodiscard]] const Peer::Directory& peers() const { return peers_; }
  [[nodiscard]] const OwningList<Session>& sessions() const { return sessions_; }

 private:
  enum class Connection { kNone, kRequested, kEstablished, kOver };
  // The completion levels that need the target's word on every kind of link.
  static constexpr uint64_t kAnswered = FI_DELIVERY_COMPLETE | FI_COMMIT_COMPLETE;

  [[nodiscard]] Peer* known_peer(fi_addr_t address) const {
    const fi_addr_t index = address & index_mask_;
    return index < routes_.size() ? routes_[index].get() : nullptr;
  }
  [[nodiscard]] Session* known_channel(fi_addr_t address) const {
    const Peer* peer = known_peer(address);
    return peer == nullptr ? nullptr : peer->first;
  }
  [[nodiscard, gnu::always_inline]] Session* quick_channel(fi_addr_t address, uint64_t flags,
                                                           size_t size) const {
    const bool ordinary = (flags & (FI_FENCE | FI_MATCH_COMPLETE | FI_TRIGGER)) == 0 &&
                          ((flags & FI_INJECT) == 0 || size <= limits::kInjectSize);
    return ordinary ? known_channel(address) : nullptr;
  }
  // Only for a send whose success is at most one quiet entry.
  [[gnu::always_inline]] bool try_send_straight(TxContext& tx, const Send& send, Bytes payload) noexcept {
    const uint64_t flags = send.op_context.flags;
    const CompletionSinks& sinks = tx.sinks;
    Session* session = quick_channel(send.destination, flags, payload.size());
    if (session == nullptr || (flags & kAnswered) != 0 || sinks.counters[kMessages] != nullptr) return false;
    CompletionQueue* const queue = sinks.writes_entry(flags) ? sinks.queue : nullptr;
    if (queue != nullptr && !queue->takes_quietly(tx.operations.taken() + 1)) return false;
    const wire::Message message = header_of(send, false);
    if (!session->try_send<Way::kStraightToRing>(bytes_of(message).first(message.size()), payload))
      return false;
    if (queue != nullptr)
      queue->push_quietly({{send.op_context.context, completion_flags(send), payload.size()}});
    return true;
  }
  static bool wants_answer(const Session& session, uint64_t flags) {
    return (flags & kAnswered) != 0 ||
           ((flags & FI_TRANSMIT_COMPLETE) != 0 && !session.link().traits().sent_means_transmitted);
  }
  [[nodiscard, gnu::always_inline]] wire::BaseHeader lead_of(wire::Kind kind, fi_addr_t destination,
                                                             uint64_t flags, size_t detail,
                                                             uint8_t lead_flags = wire::kNoFlags) const {
    // Two shifts, because there may be no context bits at all.
    return wire::make_lead(kind,
                           lead_flags | ((flags & FI_REMOTE_CQ_DATA) != 0 ? wire::kHasData : wire::kNoFlags),
                           destination >> 1 >> context_shift_, detail);
  }
  [[nodiscard]] wire::Message header_of(const Send& send, bool answered) const {
    const wire::BaseHeader base =
        lead_of(wire::Kind::kMessage, send.destination, send.op_context.flags,
                static_cast<size_t>(send.space), answered ? wire::kWantsAnswer : wire::kNoFlags);
    return {wire::with_id(base, send.data), send.tag, send.data};
  }
  static uint32_t completion_flags(const Send& send) {
    return FI_SEND | (send.space == Space::kTagged ? FI_TAGGED : FI_MSG);
  }

  Session& channel_to(fi_addr_t address) {
    Session* session = known_channel(address);
    return session != nullptr ? *session : open_channel(address);
  }
  Session& open_channel(fi_addr_t address);
  Session& dial(Peer& peer, Bytes user_data = {});
  Peer& route(fi_addr_t address);
  PeerId look_up_source(fi_addr_t address);
  void establish(Peer& peer, Bytes user_data);
  void close_channels(bool say_goodbye, const Failure* cause) noexcept;
  void on_peer_gone(Peer& peer, uint64_t incarnation, const Failure& cause) noexcept;
  void on_connection_gone(const Failure& cause, bool in_good_order) noexcept;
  // If the peer `left` in good order, only those of collectives.
  void fail_receives(const Peer& peer, bool left, const Failure& cause) noexcept;

  const Log& log_;
  Budget budget_;
  Peer::Directory peers_;
  // By index in the address book.
  std::vector<Ref<Peer>> routes_;
  // In their place if the book is shared. These only keep the peers; the book is asked every time.
  std::vector<Ref<Peer>> unsure_routes_;
  fi_addr_t index_mask_ = 0;
  int context_shift_ = 63;
  std::vector<std::unique_ptr<RxContext>> inboxes_;
  OwningList<Session> sessions_;
  List<LongWrite> writes_;
  std::unordered_map<PeerId, std::vector<wire::Message>> notices_;

  const AddressTable* book_ = nullptr;
  Port* port_ = nullptr;
  Outlet* outlet_ = nullptr;
  Clock::duration grace_;
  wire::Hello hello_;
  bool closing_ = false;

  ConnectionObserver* observer_;
  Connection connection_ = Connection::kNone;
  Ref<Peer> sole_peer_;

  RegionGate regions_;
};

}  // namespace weft
