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

// Takes the sends of an endpoint that has no links, on the terms of Endpoint::post().
class Outlet {
 public:
  virtual bool post(Transmitter& transmitter, const Send& send, const Buffer& source) = 0;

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

  void use_address_book(const AddressBook& book);
  // `port` may be null if the endpoint will only accept(). `name` is how peers know it.
  void open(Port* port, const Address& name);
  // One context of a scalable endpoint is closing. A link that cannot let go of its buffers is closed too.
  void close_context(Reporter& reporter) noexcept;
  // Instead of a port. The endpoint can then do nothing but send and receive.
  void open(Outlet& outlet) { outlet_ = &outlet; }
  // For the end of the process: sends what had been accepted, and no goodbye.
  void flush_for_exit() noexcept;

  // The quick ways, for one small buffer and a known peer. If one returns false, nothing was sent and the
  // operation has to be posted.
  template <Way kWay = Way::kAnyLink>
  [[gnu::always_inline]] bool try_send(Transmitter& transmitter, const Send& send, Bytes payload) {
    if (kWay == Way::kStraightToRing) return try_send_straight(transmitter, send, payload);
    const uint64_t flags = send.terms.flags;
    Channel* channel = quick_channel(send.destination, flags, payload.size());
    if (channel == nullptr) return false;
    const bool answered = wants_answer(*channel, flags);
    const wire::Message message = header_of(send, answered);
    const Bytes header = bytes_of(message).first(message.size());
    if (answered) {
      auto operation = transmitter.begin(Transmit::Kind::kSend, send.terms, completion_flags(send));
      return operation && channel->try_request(operation, header, payload);
    }
    if ((flags & kNoEntry) == 0) transmitter.reporter.reserve(transmitter.operations.taken() + 1);
    if (!channel->try_send(header, payload)) return false;
    transmitter.reporter.succeed(send.terms, kMessages,
                                 {{send.terms.context, completion_flags(send), payload.size()}},
                                 payload.size());
    return true;
  }
  // `request` is a wire::Write or a wire::Atomic of the plain form, with no lead yet. Only a repeat goes
  // straight to the ring.
  template <Way kWay = Way::kAnyLink, class Request>
  [[gnu::always_inline]] bool try_update(Transmitter& transmitter, fi_addr_t destination, const Terms& terms,
                                         Request request, const wire::Segment& segment, Bytes payload) {
    constexpr bool kWrite = std::is_same_v<Request, wire::Write>;
    Channel* channel = quick_channel(destination, terms.flags, payload.size());
    if (channel == nullptr) return false;
    const bool injected = (terms.flags & kNoEntry) != 0;
    const bool unawaited = injected && transmitter.reporter.counters[kWrites] == nullptr;
    request.lead = lead_of(kWrite ? wire::Kind::kWrite : wire::Kind::kAtomic, destination, terms.flags, 1,
                           unawaited ? wire::kNoHurry : wire::kNoFlags);
    const wire::WithSegment<Request> header{request, segment};
    if (injected && channel->try_repeat<kWay>(transmitter, terms, header, payload)) [[likely]]
      return true;
    if (kWay == Way::kStraightToRing) return false;
    auto operation = transmitter.begin(kWrite ? Transmit::Kind::kWrite : Transmit::Kind::kAtomic, terms,
                                       (kWrite ? FI_RMA : FI_ATOMIC) | FI_WRITE);
    if (!operation) return false;
    if (injected) operation->append_header(header);
    return channel->try_request(operation, bytes_of(header), payload);
  }
  bool send(Transmitter& transmitter, const Send& send, Bytes payload) {
    return try_send(transmitter, send, payload) ||
           post(transmitter, send, Buffer(payload.data(), payload.size()));
  }

  // Posting. Each returns false if the transmit queue is full, and throws if the request is wrong.
  bool post(Transmitter& transmitter, const Send& send, const Buffer& source);
  bool post(Transmitter& transmitter, const RemoteAccess& access);
  bool post(Transmitter& transmitter, const AtomicUpdate& update);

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
  void await(fi_addr_t source, uint64_t tag, const Buffer& buffer, const Terms& terms);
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

  // For channels.
  void on_link(std::unique_ptr<Link> link) override;
  Ref<Peer> peer_at(const Address& address);
  void check_kind(const wire::Hello& hello) const;
  // False if the greeting is from an endpoint whose successor we already know.
  bool on_greeting(Peer& peer, const wire::Hello& hello, Bytes user_data);
  Failure on_rejected(Bytes user_data) noexcept;
  // Destroys `channel`.
  void retire(Channel& channel, const Failure& cause) noexcept;
  void track(WriteArrival& arrival) { writes_.push_back(arrival); }

  // Null if there is none with that index.
  Inbox* inbox(size_t index) { return index < inboxes_.size() ? inboxes_[index].get() : nullptr; }
  [[nodiscard]] bool closing() const { return closing_; }
  RegionGate& regions() { return regions_; }
  Budget& budget() { return budget_; }
  [[nodiscard]] const Log& log() const { return log_; }
  [[nodiscard]] const wire::Hello& hello() const { return hello_; }
  [[nodiscard]] const Peer::Directory& peers() const { return peers_; }
  [[nodiscard]] const OwningList<Channel>& channels() const { return channels_; }

 private:
  enum class Connection { kNone, kRequested, kEstablished, kOver };
  // The completion levels that need the target's word on every kind of link.
  static constexpr uint64_t kAnswered = FI_DELIVERY_COMPLETE | FI_COMMIT_COMPLETE;

  [[nodiscard]] Peer* known_peer(fi_addr_t address) const {
    const fi_addr_t index = address & index_mask_;
    return index < routes_.size() ? routes_[index].get() : nullptr;
  }
  [[nodiscard]] Channel* known_channel(fi_addr_t address) const {
    const Peer* peer = known_peer(address);
    return peer == nullptr ? nullptr : peer->first;
  }
  [[nodiscard, gnu::always_inline]] Channel* quick_channel(fi_addr_t address, uint64_t flags,
                                                           size_t size) const {
    const bool ordinary = (flags & (FI_FENCE | FI_MATCH_COMPLETE | FI_TRIGGER)) == 0 &&
                          ((flags & FI_INJECT) == 0 || size <= limits::kInjectSize);
    return ordinary ? known_channel(address) : nullptr;
  }
  // Only for a send whose success is at most one quiet entry.
  [[gnu::always_inline]] bool try_send_straight(Transmitter& transmitter, const Send& send,
                                                Bytes payload) noexcept {
    const uint64_t flags = send.terms.flags;
    const Reporter& reporter = transmitter.reporter;
    Channel* channel = quick_channel(send.destination, flags, payload.size());
    if (channel == nullptr || (flags & kAnswered) != 0 || reporter.counters[kMessages] != nullptr)
      return false;
    CompletionQueue* const queue = reporter.writes_entry(flags) ? reporter.queue : nullptr;
    if (queue != nullptr && !queue->takes_quietly(transmitter.operations.taken() + 1)) return false;
    const wire::Message message = header_of(send, false);
    if (!channel->try_send<Way::kStraightToRing>(bytes_of(message).first(message.size()), payload))
      return false;
    if (queue != nullptr) queue->push_quietly({{send.terms.context, completion_flags(send), payload.size()}});
    return true;
  }
  static bool wants_answer(const Channel& channel, uint64_t flags) {
    return (flags & kAnswered) != 0 ||
           ((flags & FI_TRANSMIT_COMPLETE) != 0 && !channel.link().traits().sent_means_transmitted);
  }
  [[nodiscard, gnu::always_inline]] wire::Lead lead_of(wire::Kind kind, fi_addr_t destination, uint64_t flags,
                                                       size_t detail,
                                                       uint8_t lead_flags = wire::kNoFlags) const {
    // Two shifts, because there may be no context bits at all.
    return wire::make_lead(kind,
                           lead_flags | ((flags & FI_REMOTE_CQ_DATA) != 0 ? wire::kHasData : wire::kNoFlags),
                           destination >> 1 >> context_shift_, detail);
  }
  [[nodiscard]] wire::Message header_of(const Send& send, bool answered) const {
    const wire::Lead lead =
        lead_of(wire::Kind::kMessage, send.destination, send.terms.flags, static_cast<size_t>(send.space),
                answered ? wire::kWantsAnswer : wire::kNoFlags);
    return {wire::with_id(lead, send.data), send.tag, send.data};
  }
  static uint32_t completion_flags(const Send& send) {
    return FI_SEND | (send.space == Space::kTagged ? FI_TAGGED : FI_MSG);
  }

  Channel& channel_to(fi_addr_t address) {
    Channel* channel = known_channel(address);
    return channel != nullptr ? *channel : open_channel(address);
  }
  Channel& open_channel(fi_addr_t address);
  Channel& dial(Peer& peer, Bytes user_data = {});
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
  std::vector<std::unique_ptr<Inbox>> inboxes_;
  OwningList<Channel> channels_;
  List<WriteArrival> writes_;
  std::unordered_map<PeerId, std::vector<wire::Message>> notices_;

  const AddressBook* book_ = nullptr;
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
