#include "engine/session/peer_table.h"

#include <algorithm>

#include "base/config/job_identity.h"
#include "engine/job/loss_notice.h"
#include "engine/rx/match_queue.h"

namespace weft {

using Fate = KnownPeer::Fate;

void PeerTable::open(Port& port, const Address& name) {
  name_ = name;
  introduction_ = loss_notice::own_introduction();
  port.accept_with(*this);
  port_ = &port;
}

void PeerTable::close() noexcept {
  closing_ = true;
  // Peers that have dialed but were not accepted yet would take us for dead.
  if (port_ != nullptr) port_->accept_waiting();
  SessionTable::close();
}

// First contact.

Session& PeerTable::open_session(fi_addr_t address) {
  if (port_ == nullptr) fail(FI_EOPNOTSUPP, "an endpoint for plain datagrams can only send and receive");
  KnownPeer& peer = local_.directory.route(address);
  const size_t lane = local_.directory.lane_of(address);
  if (lane >= limits::kContexts) fail(FI_EINVAL, "no endpoint has a receive context with index {}", lane);
  // If the peer has dialed already, one link serves both directions.
  if (peer.session_to(lane) == nullptr) port_->accept_waiting();
  Session* session = peer.session_to(lane);
  return session != nullptr ? *session : dial(peer, static_cast<Lane>(lane));
}

Session& PeerTable::dial(KnownPeer& peer, Lane lane) {
  const Address alias = port_->address_toward(peer.address).value_or(name_);
  Session& session = add(port_->dial_lane(port_->own_poller(), peer.address, lane, local_.grace), peer, lane);
  greet(session, local_.lane, lane, alias != name_ ? alias : Address());
  tell_of_gaps(peer, session);
  // Only a secret says who will take what is sent unasked. At a plain address it might be refused after it
  // has completed, or be offered to one endpoint and again to its successor.
  if (peer.address.is_ip() && !peer.address.has_secret()) session.await_greeting();
  return session;
}

void PeerTable::probe(KnownPeer& peer) {
  if (peer.sessions().empty() && !closing_) dial(peer, 0);
}

void PeerTable::greet(Session& session, Lane from, Lane to, const Address& alias) const noexcept {
  wire::Particulars room;
  session.send_hello(wire::hello(name_, local_.incarnation, false, from, to, port_->wake_id(session.link())),
                     wire::encode_particulars(alias, introduction_, room));
}

void PeerTable::on_link(std::unique_ptr<Link> link) { add(std::move(link)).link().receive(); }

PeerId PeerTable::source_id(fi_addr_t address) {
  KnownPeer& peer = local_.directory.route(address);
  // Either it has come back, or the failure of this session ends the receive.
  if (peer.fate >= Fate::kLost) probe(peer);
  return peer.id;
}

void PeerTable::on_hello(Session& session, const wire::Hello& hello, Bytes payload) {
  if (hello.connecting()) fail(FI_EPROTO, "a connected endpoint and a connectionless one cannot talk");
  const bool dialed = session.dialed();
  // A session for a lane that does not exist stays here, to refuse what it brings.
  const bool is_ours = dialed || hello.to_lane() == local_.lane;
  const Ref<KnownPeer> peer =
      dialed ? &peer_of(session)
             : local_.directory.peer_at_either(hello.name, wire::decode_alias(payload).value_or(hello.name));
  const bool current = closing_ || adopt_incarnation(*peer, hello.incarnation);
  if (const auto introduction = wire::decode_introduction(payload); introduction && current)
    peer->introduction = std::make_shared<const wire::Introduction>(*introduction);
  if (!dialed) set_peer(session, *peer, is_ours ? std::optional(hello.from_lane()) : std::nullopt, false);
  closing_ ? session.deafen(hello) : session.open(hello, is_ours ? local_.rx : nullptr);
  if (!dialed) {
    greet(session, hello.to_lane(), hello.from_lane(), {});
    tell_of_gaps(*peer, session);
  }
  current ? part_with_spare(session) : supersede(session);
  if (on_greeted) on_greeted();
}

Failure PeerTable::on_rejected(Bytes /*user_data*/) noexcept {
  return {FI_ECONNREFUSED, "it rejected the connection"};
}

// Restarts.

// False if it is that of an endpoint whose successor we already know.
bool PeerTable::adopt_incarnation(KnownPeer& peer, uint64_t incarnation) {
  const auto greeted_session = [&]() -> Session* {
    const auto found = std::ranges::find_if(peer.sessions(), &Session::greeted);
    return found != peer.sessions().end() ? *found : nullptr;
  };
  if (incarnation != peer.incarnation && greeted_session() != nullptr) {
    // Links are not in order with each other, so an endpoint's greeting can come after its successor's.
    if (incarnation < peer.incarnation) return false;
    bool left = peer.fate == Fate::kLeft;
    while (Session* stale = greeted_session()) {
      stale->link().receive();
      supersede(*stale);
      left |= stale->state() == Session::State::kPeerLeft;
    }
    fail_receives(peer, left, about(peer, FI_ECONNRESET, {FI_ECONNRESET, "it has restarted"}));
  }
  if (peer.incarnation != 0 && peer.incarnation != incarnation) peer.gaps.clear();
  peer.incarnation = incarnation;
  // Also for the same incarnation, which may have closed only one session before.
  peer.fate = Fate::kPresent;
  return true;
}

// Another endpoint has taken the peer's address. The session gets no more requests, but lasts until its link
// ends: an endpoint that has closed may still be sending what it had accepted.
void PeerTable::supersede(Session& session) noexcept {
  peer_of(session).remove(session);
  // If the host was restarted, only a frame will make its kernel end the link.
  session.send_control(wire::encode(wire::ack(0)));
}

// Gaps.

// Sends that left without waiting for an answer may have completed by the time that it is a refusal.
void PeerTable::note_refusal(const Session& session, const Failure& cause) const noexcept {
  if (tx_sinks == nullptr || session.greeted() || !session.queue().has_completed_unanswered()) return;
  const Failure lost(FI_EKEYREJECTED, "nothing that was sent to it has arrived: {}", cause.what());
  tx_sinks->fail(
      {}, kMessages,
      {.completion = {{nullptr, FI_SEND}}, .cause = about(peer_of(session), FI_EKEYREJECTED, lost)});
}

void PeerTable::note_gap(KnownPeer& peer, const Session& session, const Failure& cause) const noexcept try {
  const bool gave_up = cause.code() == FI_ETIMEDOUT;
  // Whoever ends a session without a greeting has gone, and its successor has missed nothing.
  if ((!session.greeted() && !gave_up) || !session.remote_lane()) return;
  if (!leaves_gap(session.link(), session.queue().has_unanswered_injects())) return;
  if (gave_up && tx_sinks != nullptr) {
    const Failure lost(FI_ETIMEDOUT, "operations that had completed may not have arrived: {}", cause.what());
    tx_sinks->fail({}, kMessages,
                   {.completion = {{nullptr, FI_SEND}}, .cause = about(peer, FI_ETIMEDOUT, lost)});
  }
  peer.gaps.add(*session.remote_lane());
  if (Session* next = peer.session_to(*session.remote_lane())) tell_of_gaps(peer, *next);
} catch (const std::exception&) {
  local_.log.warn(FI_LOG_EP_CTRL, "cannot remember that sends were lost: {}", Failure::current().what());
}

void PeerTable::tell_of_gaps(const KnownPeer& peer, Session& session) noexcept {
  const uint32_t count = session.remote_lane() ? peer.gaps.count(*session.remote_lane()) : 0;
  if (count != 0) session.send_control(wire::encode(wire::gap(count, peer.incarnation)));
}

void PeerTable::on_gap(Session& session, const wire::Gap& gap) {
  KnownPeer& peer = peer_of(session);
  const bool is_ours = gap.incarnation == 0 || gap.incarnation == local_.incarnation;
  if (!is_ours || !session.remote_lane() || !peer.gaps.learn(*session.remote_lane(), gap.base.id)) return;
  // What did arrive goes first. Receiving can change the list.
  for (Session* other : std::vector(peer.sessions())) {
    if (other != &session) other->link().receive();
  }
  const Failure cause =
      about(peer, FI_ECONNRESET,
            {FI_ECONNRESET, "it lost its link to us, and some of what it had sent may be missing"});
  if (local_.rx != nullptr)
    local_.rx->sinks.fail({}, kMessages, {.completion = {{nullptr, FI_RECV}}, .cause = cause});
  fail_receives(peer, false, cause);
}

// Parting.

void PeerTable::on_removed(PeerId id) noexcept {
  // A program that removes an address and soon inserts it again keeps its link.
  constexpr auto kDelay = std::chrono::milliseconds(100);
  const KnownPeer* peer = local_.directory.find(id);
  if (peer == nullptr) return;
  for (Session* session : peer->sessions()) begin_parting(*session, kDelay);
}

void PeerTable::begin_parting(Session& session, Clock::duration delay) const noexcept try {
  session.begin_parting(delay);
} catch (const std::exception&) {
  local_.log.warn(FI_LOG_EP_CTRL, "keeping a link that is no longer needed: {}", Failure::current().what());
}

// The side that dialed the spare session has requests in it, so that side begins.
void PeerTable::part_with_spare(Session& greeted) const noexcept {
  constexpr auto kDelay = std::chrono::milliseconds(1);
  Session* const ours = greeted.dialed() ? &greeted : twin_of(greeted);
  if (ours != nullptr && is_spare(*ours)) begin_parting(*ours, kDelay);
}

// An open session that the other side has dialed to the same effect, or null.
Session* PeerTable::twin_of(const Session& session) {
  if (!session.remote_lane()) return nullptr;
  for (Session* other : peer_of(session).sessions()) {
    if (other->dialed() != session.dialed() && other->state() == Session::State::kOpen &&
        other->leads_to(*session.remote_lane()) && other->incarnation() == session.incarnation() &&
        other->link().traits().within_host == session.link().traits().within_host)
      return other;
  }
  return nullptr;
}

// Both sides keep the session that the older endpoint has dialed.
bool PeerTable::is_spare(const Session& session) const {
  const bool dialed_by_younger = session.dialed() ? local_.incarnation > session.incarnation()
                                                  : session.incarnation() > local_.incarnation;
  return dialed_by_younger && twin_of(session) != nullptr;
}

bool PeerTable::lists_peer_of(const Session& session) const {
  return local_.directory.lists(peer_of(session));
}

bool PeerTable::awaits(const Peer& peer) const noexcept {
  return local_.rx != nullptr && local_.rx->queue->awaits(peer.id);
}

// Only a link brings news of a death, and other lanes may count on this one's for that. A peer that was
// forgotten along with its gaps would have them reported again.
bool PeerTable::needs_link_of(const Session& session) const {
  const KnownPeer& peer = peer_of(session);
  const bool watches = awaits(peer) || (on_lost && local_.directory.lists(peer));
  return !peer.gaps.empty() || (watches && !is_spare(session));
}

void PeerTable::on_parted(Session& session) noexcept {
  const Ref<KnownPeer> peer = &peer_of(session);
  local_.ledger.close_session(*peer, session.link(), nullptr);
  take(session)->close(false, nullptr);
  if (!peer->sessions().empty()) return;
  if (peer->fate == Fate::kPresent) peer->fate = Fate::kParted;
  try {
    local_.directory.route_if_listed(*peer);
    if (peer->fate != Fate::kLeft && awaits(*peer)) dial(*peer, 0);
  } catch (const std::exception&) {
    local_.log.warn(FI_LOG_EP_CTRL, "cannot keep watch on a peer: {}", Failure::current().what());
  }
}

// Goodbyes and deaths. A session's own operations fail as it is retired. Receives belong to no session, and
// fail only when no other can bring their message.

void PeerTable::on_ended(Session& session, const Failure& cause) noexcept {
  if (session.parted()) return on_parted(session);
  if (session.peer() == nullptr) {
    local_.log.warn(FI_LOG_EP_CTRL, "dropped a {} connection from a stranger: {}",
                    session.link().traits().name, cause.what());
    take(session);
    return;
  }
  const Ref<KnownPeer> peer = &peer_of(session);
  const bool said_goodbye = session.state() == Session::State::kPeerLeft;
  if (introduction_ && !said_goodbye && peer->fate != Fate::kLeft && has_work_under_way(session)) {
    if (session.put_off_retiring(loss_notice::head_start_of_others(*peer))) return;
    give_loss_notice(*peer, cause);
  }
  if (const bool superseded = !peer->remove(session); superseded) {
    retire(session, cause, said_goodbye);
    return;
  }
  if (said_goodbye) peer->fate = Fate::kLeft;
  if (cause.code() == FI_EKEYREJECTED) note_refusal(session, cause);
  note_gap(*peer, session, cause);
  const uint64_t incarnation = session.incarnation();
  // A receive hears of the death itself, and not of the dial that confirmed it.
  const bool confirms_loss = peer->fate == Fate::kLost && cause.code() == FI_ECONNREFUSED;
  // Word of a gap could have come first, and the error must not depend on that race.
  const bool was_reset = confirms_loss || session.link().given_up_by_peer();
  const bool refused = cause.code() == FI_ECONNREFUSED && !session.greeted();
  const Failure named = retire(session, cause, peer->fate == Fate::kLeft);
  if (refused && on_refused && peer->sessions().empty()) on_refused(*peer);
  on_peer_gone(*peer, incarnation, was_reset ? about(*peer, FI_ECONNRESET, cause) : named);
}

bool PeerTable::has_work_under_way(const Session& session) const noexcept {
  const KnownPeer& peer = peer_of(session);
  if (!session.greeted() && job_identity().ranks_may_start_late()) return false;
  const bool is_last = peer.sessions().size() == 1 && peer.sessions().front() == &session;
  return !session.queue().empty() || session.inbound_transfers() != 0 || (is_last && awaits(peer));
}

void PeerTable::give_loss_notice(const Peer& peer, const Failure& cause) noexcept {
  if (!loss_notice::give(peer, cause)) return;
  for (Session& session : all()) {
    if (session.greeted()) session.send_control(wire::encode(wire::loss_known()));
  }
}

void PeerTable::on_peer_gone(KnownPeer& peer, uint64_t incarnation, const Failure& cause) noexcept {
  const bool left = peer.fate == Fate::kLeft;
  // Its last messages may be on a link that we have not accepted yet.
  if (peer.sessions().empty()) port_->accept_waiting();
  const auto may_bring_more = [&](const Session* session) {
    return incarnation == 0 || !session->greeted() || session->incarnation() == incarnation;
  };
  if (std::ranges::any_of(peer.sessions(), may_bring_more)) return;

  fail_receives(peer, left, cause);
  if (left || !peer.sessions().empty()) return;
  if (peer.fate != Fate::kLost && on_lost) on_lost(peer.address);
  mark_lost(peer);
}

void PeerTable::mark_lost(KnownPeer& peer) noexcept {
  peer.fate = Fate::kLost;
  try {
    // A route keeps that fate for receives that are directed at the peer later.
    local_.directory.route_if_listed(peer);
  } catch (const std::exception&) {
    local_.log.warn(FI_LOG_EP_CTRL, "cannot remember a lost peer: {}", Failure::current().what());
  }
}

void PeerTable::hear_of_loss(const Address& address) noexcept try {
  const bool in_use = local_.directory.find(address.fingerprint()) != nullptr;
  const Ref<KnownPeer> peer = local_.directory.peer_at(address);
  // The goodbye that this lane has heard was a predecessor's.
  if (peer->fate == Fate::kLeft) peer->fate = Fate::kPresent;
  // A session of our own brings the news by itself.
  if (!peer->sessions().empty() || peer->fate == Fate::kLost) return;
  mark_lost(*peer);
  if (in_use) dial(*peer, 0);
} catch (const std::exception&) {
  local_.log.warn(FI_LOG_EP_CTRL, "cannot check on a lost peer: {}", Failure::current().what());
}

// If the peer `left` in good order, the program's own receives stay posted for its successor.
void PeerTable::fail_receives(const Peer& peer, bool left, const Failure& cause) const noexcept {
  if (local_.rx == nullptr) return;
  MatchQueue& queue = *local_.rx->queue;
  queue.fail_receives(Space::kCollective, peer.id, cause);
  if (left) return;
  queue.fail_receives(Space::kPlain, peer.id, cause);
  queue.fail_receives(Space::kTagged, peer.id, cause);
}

}  // namespace weft
