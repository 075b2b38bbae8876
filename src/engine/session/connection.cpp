#include "engine/session/connection.h"

#include "engine/rx/match_queue.h"

namespace weft {

Session& Connection::open_session(fi_addr_t /*address*/) {
  fail(FI_ENOTCONN, "the endpoint {}",
       state_ == State::kOver ? "is no longer connected" : "is not connected yet");
}

Session& Connection::request(std::unique_ptr<Link> link, const Address& name, const Address& peer) {
  assert(state_ == State::kNone);
  const Ref<KnownPeer> known = local_.directory.peer_at(peer);
  Session& session = add(std::move(link), *known, 0);
  name_ = name;
  peer_ = known;
  state_ = State::kRequested;
  return session;
}

void Connection::connect(const Port& port, const Address& name, const Address& peer, Bytes user_data) {
  const wire::ConnectionRequest greeting{wire::hello(name, local_.incarnation, true), peer.without_secret()};
  request(port.dial(port.own_poller(), peer, local_.grace), name, peer)
      .send_control(wire::encode(greeting), user_data);
}

void Connection::accept(std::unique_ptr<Link> link, const wire::Hello& hello, const Address& name,
                        Bytes user_data) {
  Session& session = request(std::move(link), name, hello.name);
  try {
    // The observer hears first, or the peer's next request could be reported before this connection.
    on_hello(session, hello, {});
  } catch (const std::exception&) {
    return session.on_end(Failure::current());
  }
  session.send_hello(wire::hello(name, local_.incarnation, true), user_data);
}

void Connection::on_hello(Session& session, const wire::Hello& hello, Bytes user_data) {
  if (!hello.connecting()) fail(FI_EPROTO, "a connected endpoint and a connectionless one cannot talk");
  local_.directory.route_all_to(*peer_);
  // If the observer cannot be told, the connection was never made.
  observer_.on_connected(user_data);
  state_ = State::kEstablished;
  session.open(hello, local_.rx);
}

Failure Connection::on_rejected(Bytes user_data) noexcept {
  const Failure cause(FI_ECONNREFUSED, "it rejected the connection");
  if (std::exchange(state_, State::kOver) == State::kRequested)
    observer_.on_not_connected(cause,
                               user_data.first(std::min(user_data.size(), limits::kConnectionDataSize)));
  return cause;
}

// The observer hears of it like any other end: programs whose two sides both shut down wait for that.
void Connection::shut_down() noexcept {
  const Failure cause(FI_ECANCELED, "the endpoint was shut down");
  close_sessions(true, &cause);
  on_over(cause, true);
}

void Connection::on_ended(Session& session, const Failure& cause) noexcept {
  const bool left = session.state() == Session::State::kPeerLeft;
  on_over(retire(session, cause, left), left);
}

void Connection::on_over(const Failure& cause, bool in_good_order) noexcept {
  const State before = std::exchange(state_, State::kOver);
  // The receives of a shared queue belong to the other connections as well.
  if (MatchQueue& queue = *local_.rx->queue; !queue.shared)
    queue.expect_no_more(in_good_order ? Failure(FI_ECANCELED, "{}", cause.what()) : cause);
  if (before == State::kRequested) observer_.on_not_connected(cause, std::nullopt);
  if (before == State::kEstablished) observer_.on_disconnected();
}

}  // namespace weft
