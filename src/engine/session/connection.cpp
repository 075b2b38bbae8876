// The life of a connected endpoint's one connection.
#include "engine/endpoint/endpoint.h"

namespace weft {

void Endpoint::establish(Peer& peer, Bytes user_data) {
  routes_.assign(1, &peer);
  // If the observer cannot be told, the connection was never made.
  observer_->on_connected(user_data);
  connection_ = Connection::kEstablished;
}

void Endpoint::connect(const Address& address, Bytes user_data) {
  const Ref<Peer> peer = peer_at(address);
  dial(*peer, user_data);
  sole_peer_ = peer;
  connection_ = Connection::kRequested;
}

void Endpoint::accept(std::unique_ptr<Link> link, const wire::Hello& hello, Bytes user_data) {
  sole_peer_ = peer_at(hello.name);
  Session& session = sessions_.push_back(std::make_unique<Session>(*this, std::move(link), sole_peer_.get()));
  session.assume_greeted();
  connection_ = Connection::kRequested;
  // The observer hears first, or the peer's next request could be reported before this connection.
  session.attempt([&] { on_greeting(*sole_peer_, hello, {}); });
  session.greet(user_data);
}

Failure Endpoint::on_rejected(Bytes user_data) noexcept {
  const Failure cause(FI_ECONNREFUSED, "it rejected the connection");
  if (connection_ == Connection::kRequested) {
    connection_ = Connection::kOver;
    observer_->on_not_connected(cause,
                                user_data.first(std::min(user_data.size(), limits::kConnectionDataSize)));
  }
  return cause;
}

// The observer hears of it like any other end: programs whose two sides both shut down wait for that.
void Endpoint::shut_down() noexcept {
  const Failure cause(FI_ECANCELED, "the endpoint was shut down");
  close_channels(true, &cause);
  on_connection_gone(cause, true);
}

void Endpoint::on_connection_gone(const Failure& cause, bool in_good_order) noexcept {
  const Connection before = std::exchange(connection_, Connection::kOver);
  // The receives of a shared queue belong to the other connections as well.
  for (const auto& inbox : inboxes_) {
    if (inbox->queue->shared) continue;
    inbox->queue->expect_no_more(in_good_order ? Failure(FI_ECANCELED, "{}", cause.what()) : cause);
  }
  if (before == Connection::kRequested) observer_->on_not_connected(cause, std::nullopt);
  if (before == Connection::kEstablished) observer_->on_disconnected();
}

}  // namespace weft
