#include "engine/session/connection_listener.h"

#include "engine/session/lingering_link.h"

namespace weft {

void reject(IncomingConnection incoming, Poller& poller, Bytes user_data) {
  auto& link = *incoming.link;
  link.join_poller(poller);
  if (link.ended()) return;
  LingeringLink::leave_behind(std::move(incoming.link), wire::encode(wire::reject()), user_data);
}

void ConnectionListener::on_link(std::unique_ptr<Link> link) {
  greeters_.push_back(std::make_unique<Greeter>(*this, std::move(link)));
}

ConnectionListener::Greeter::Greeter(ConnectionListener& listener, std::unique_ptr<Link> link)
    : Task(link->poller()), listener_(listener), incoming_{std::move(link)} {
  incoming_.link->attach(*this);
  set_needs_progress(true);
}

void ConnectionListener::Greeter::on_frame(Bytes header, Bytes payload) {
  if (greeted_) fail(FI_EPROTO, "it did not wait to be accepted");
  // Any frame that is no challenge tells a dialer with a key that we have none. A session that heard nothing
  // would dial again.
  const wire::Kind kind = wire::kind_of(header);
  if (kind == wire::Kind::kChallenge || kind == wire::Kind::kOpenSession)
    incoming_.link->send(wire::encode(wire::reject()), {}, false);
  if (kind != wire::Kind::kOpenSession) incoming_.hello = wire::decode_hello(header, payload);
  if (kind == wire::Kind::kOpenSession || !incoming_.hello.connecting())
    fail(FI_EPROTO, "a connectionless endpoint cannot talk to a passive one");
  incoming_.called = wire::decode_called(header);
  incoming_.user_data.assign(payload.begin(), payload.end());
  greeted_ = true;
  activate();
}

void ConnectionListener::Greeter::on_end(const Failure& cause) noexcept {
  end_ = cause;
  activate();
}

bool ConnectionListener::Greeter::poll() {
  if (end_) {
    listener_.log_.warn(FI_LOG_EP_CTRL, "dropped a connection from a stranger: {}", end_->what());
  } else {
    incoming_.link->forget_user();
    incoming_.link->leave_poller();
    listener_.handler_(std::move(incoming_));
  }
  OwningList<Greeter>::take(*this);
  return true;
}

}  // namespace weft
