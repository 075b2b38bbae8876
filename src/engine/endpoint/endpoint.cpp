// An endpoint's peers: how they are found, greeted and lost.
#include "engine/endpoint/endpoint.h"

#include <algorithm>
#include <functional>

namespace weft {
namespace {

// A cause that names the peer. Memory may be short, and then it goes without.
Failure about(const Peer& peer, int code, const Failure& cause) noexcept {
  try {
    return {code, "peer {}: {}", peer.address.to_string(), cause.what()};
  } catch (const std::exception&) {
    return {code, "{}", cause.what()};
  }
}

}  // namespace

Endpoint::Endpoint(const Options& options, RegionTable& regions, const Log& log)
    : log_(log),
      budget_(options.budget),
      grace_(options.grace),
      hello_{.base = {wire::Kind::kHello, options.connection != nullptr ? wire::kConnecting : wire::kNoFlags},
             .incarnation = options.incarnation},
      observer_(options.connection),
      regions_(regions, *this) {
  while (inboxes_.size() < options.inboxes)
    inboxes_.push_back(std::make_unique<RxContext>(*this, budget_, log));
}

Endpoint::~Endpoint() {
  // Peers that have dialed but were not accepted yet would take us for dead.
  closing_ = true;
  if (port_ != nullptr) port_->accept_waiting();
  close_channels(true, nullptr);
  for (const auto& inbox : inboxes_) {
    if (inbox->queue != nullptr) inbox->queue->detach(*inbox);
  }
}

void Endpoint::close_context(CompletionSinks& sinks) noexcept {
  sinks.queue = nullptr;
  sinks.counters = {};
  const Failure closed(FI_ECANCELED, "its context was closed");
  const Failure cut(FI_ECONNABORTED, "its link was closed along with another context's unfinished transfer");
  for (auto next = sessions_.begin(); next != sessions_.end();) {
    Session& session = *next++;
    if (!session.let_go(sinks, closed)) OwningList<Session>::take(session)->close(true, &cut);
  }
}

void Endpoint::close_channels(bool say_goodbye, const Failure* cause) noexcept {
  while (!sessions_.empty()) sessions_.pop_front()->close(say_goodbye, cause);
}

void Endpoint::flush_for_exit() noexcept { close_channels(false, nullptr); }

void Endpoint::use_address_book(const AddressTable& book) {
  book_ = &book;
  index_mask_ = ~fi_addr_t{0} >> book.context_bits();
  context_shift_ = 63 - book.context_bits();
}

void Endpoint::open(Port* port, const Address& name) {
  hello_.name = name;
  if (observer_ == nullptr) port->accept_with(*this);
  port_ = port;
}

Ref<Peer> Endpoint::peer_at(const Address& address) {
  const auto known = peers_.find(address.fingerprint());
  return known != peers_.end() ? known->second : new Peer(peers_, address);
}

Peer& Endpoint::route(fi_addr_t address) {
  if (Peer* peer = known_peer(address)) return *peer;
  if (book_ == nullptr) fail(FI_ENOAV, "the endpoint has no address vector");
  const fi_addr_t index = address & index_mask_;
  Ref<Peer> peer = peer_at(book_->at(index));
  auto& routes = book_->shared() ? unsure_routes_ : routes_;
  if (index >= routes.size()) routes.resize(index + 1);
  return *(routes[index] = std::move(peer));
}

void Endpoint::forget_route(fi_addr_t index) noexcept {
  if (index < routes_.size()) routes_[index].reset();
  if (index < unsure_routes_.size()) unsure_routes_[index].reset();
}

void Endpoint::withdraw_closed_regions() noexcept {
  for (LongWrite& write : writes_) write.withdraw_if_closed();
}

Session& Endpoint::open_channel(fi_addr_t address) {
  if (outlet_ != nullptr) fail(FI_EOPNOTSUPP, "an endpoint for plain datagrams can only send and receive");
  if (observer_ != nullptr) {
    fail(FI_ENOTCONN, "the endpoint {}",
         connection_ == Connection::kOver ? "is no longer connected" : "is not connected yet");
  }
  Peer& peer = route(address);
  // If the peer has dialed already, one link serves both directions.
  if (peer.first == nullptr) port_->accept_waiting();
  return peer.first != nullptr ? *peer.first : dial(peer);
}

Session& Endpoint::dial(Peer& peer, Bytes user_data) {
  Session& session = sessions_.push_back(
      std::make_unique<Session>(*this, port_->dial(port_->own_poller(), peer.address, grace_), &peer));
  session.greet(user_data);
  return session;
}

PeerId Endpoint::look_up_source(fi_addr_t address) {
  if (observer_ != nullptr) return kAnyPeer;
  Peer& peer = route(address);
  // Either it has come back, or the failure of this link ends the receive.
  if (peer.fate == Peer::Fate::kLost && peer.first == nullptr) dial(peer);
  return peer.id;
}

void Endpoint::await(fi_addr_t source, uint64_t tag, const Buffer& buffer, const OpContext& op_context) {
  MatchQueue& queue = *inboxes_.front()->queue;
  const Peer& peer = route(source);
  const Selector selector{.source = peer.id, .tag = tag};
  // Only a link can bring news of a death.
  if (peer.first == nullptr && !queue.has_message(Space::kCollective, selector)) open_channel(source);
  queue.post(Space::kCollective, selector, buffer, op_context);
}

void Endpoint::leave_notice(PeerId partner, const Send& notice) {
  notices_[partner].push_back(header_of(notice, false));
}

void Endpoint::decline(PeerId partner, uint64_t tag) {
  inboxes_.front()->queue->post(Space::kCollective, {.source = partner, .tag = tag}, Buffer(),
                                {.flags = kInternal});
}

void Endpoint::say_notices() noexcept {
  for (auto entry = notices_.begin(); entry != notices_.end();) {
    std::vector<wire::Message>& unsaid = entry->second;
    if (const auto known = peers_.find(entry->first); known != peers_.end()) {
      for (Session* session : known->second->sessions) {
        if (!session->greeted()) continue;
        session->attempt([&] {
          for (; !unsaid.empty(); unsaid.pop_back())
            session->replies().say(session->link(), bytes_of(unsaid.back()));
        });
      }
    }
    entry = unsaid.empty() ? notices_.erase(entry) : std::next(entry);
  }
}

void Endpoint::stop_awaiting(const Observer& observer) noexcept {
  if (MatchQueue* queue = inboxes_.front()->queue) queue->drop_receives(Space::kCollective, observer);
}

void Endpoint::on_link(std::unique_ptr<Link> link) {
  sessions_.push_back(std::make_unique<Session>(*this, std::move(link), nullptr)).link().receive();
}

void Endpoint::check_kind(const wire::Hello& hello) const {
  if (hello.base.flags != hello_.base.flags)
    fail(FI_EPROTO, "a connected endpoint and a connectionless one cannot talk");
}

bool Endpoint::on_greeting(Peer& peer, const wire::Hello& hello, Bytes user_data) {
  if (observer_ != nullptr) {
    establish(peer, user_data);
    return true;
  }
  // While closing, a greeting only earns a goodbye: no operation may end any more.
  if (closing_) return true;
  if (peer.incarnation == hello.incarnation) {
    // It may have closed only a link before.
    peer.fate = Peer::Fate::kPresent;
    return true;
  }
  const auto greeted_channel = [&]() -> Session* {
    const auto found =
        std::find_if(peer.sessions.begin(), peer.sessions.end(), std::mem_fn(&Session::greeted));
    return found != peer.sessions.end() ? *found : nullptr;
  };
  if (greeted_channel() != nullptr) {
    // Links are not in order with each other, so an endpoint's greeting can come after its successor's.
    if (hello.incarnation < peer.incarnation) return false;
    bool left = peer.fate == Peer::Fate::kLeft;
    while (Session* stale = greeted_channel()) {
      stale->link().receive();
      stale->supersede();
      left |= stale->heard_goodbye();
    }
    fail_receives(peer, left, about(peer, FI_ECONNRESET, {FI_ECONNRESET, "it has restarted"}));
  }
  peer.incarnation = hello.incarnation;
  peer.fate = Peer::Fate::kPresent;
  return true;
}

void Endpoint::retire(Session& session, const Failure& cause) noexcept {
  std::unique_ptr<Session> owned = OwningList<Session>::take(session);
  if (!session.has_peer()) {
    return log_.warn(FI_LOG_EP_CTRL, "dropped a {} connection from a stranger: {}",
                     session.link().traits().name, cause.what());
  }
  const Ref<Peer> peer = &session.peer();
  const bool superseded = session.superseded();
  if (session.heard_goodbye() && !superseded) peer->fate = Peer::Fate::kLeft;
  const bool left = superseded ? session.heard_goodbye() : peer->fate == Peer::Fate::kLeft;
  const bool refused_again = peer->fate == Peer::Fate::kLost && cause.code() == FI_ECONNREFUSED;
  const Failure named = about(*peer, cause.code(), cause);
  if (left) {
    log_.info(FI_LOG_EP_CTRL, "{}", named.what());
  } else {
    log_.warn(FI_LOG_EP_CTRL, "lost the {} link to {}", session.link().traits().name, named.what());
  }
  session.abort(named, left);
  const uint64_t incarnation = session.incarnation();
  owned.reset();

  if (observer_ != nullptr) return on_connection_gone(named, left);
  if (superseded) return;
  on_peer_gone(*peer, incarnation, refused_again ? about(*peer, FI_ECONNRESET, cause) : named);
}

void Endpoint::on_peer_gone(Peer& peer, uint64_t incarnation, const Failure& cause) noexcept {
  const bool left = peer.fate == Peer::Fate::kLeft;
  // Its last messages may be on a link that we have not accepted yet.
  if (peer.sessions.empty()) port_->accept_waiting();
  const auto may_bring_more = [&](const Session* session) {
    return incarnation == 0 || !session->greeted() || session->incarnation() == incarnation;
  };
  if (std::any_of(peer.sessions.begin(), peer.sessions.end(), may_bring_more)) return;

  fail_receives(peer, left, cause);
  if (left || !peer.sessions.empty()) return;
  peer.fate = Peer::Fate::kLost;
  // A route keeps that fate for receives that are directed at the peer later.
  try {
    if (const auto listing = book_->find(peer.id)) route(listing->index);
  } catch (const std::exception&) {
    log_.warn(FI_LOG_EP_CTRL, "cannot remember a lost peer: {}", Failure::current().what());
  }
}

void Endpoint::fail_receives(const Peer& peer, bool left, const Failure& cause) noexcept {
  for (const auto& inbox : inboxes_) {
    inbox->queue->fail_receives(Space::kCollective, peer.id, cause);
    if (left) continue;
    inbox->queue->fail_receives(Space::kPlain, peer.id, cause);
    inbox->queue->fail_receives(Space::kTagged, peer.id, cause);
  }
}

}  // namespace weft
