#include "engine/session/connection_listener.h"

#include "engine/session/lingering_link.h"

namespace weft {

void reject(Caller caller, Poller& poller, Bytes user_data) {
  auto& link = *caller.link;
  link.join_poller(poller);
  if (link.ended()) return;
  auto farewell = std::make_unique<LingeringLink>(std::move(caller.link));
  farewell->send(bytes_of(wire::BaseHeader{.kind = wire::Kind::kReject}), user_data, false);
  LingeringLink::leave_behind(std::move(farewell));
}

void ConnectionListener::on_link(std::unique_ptr<Link> link) {
  visitors_.push_back(std::make_unique<Visitor>(*this, std::move(link)));
}

ConnectionListener::Visitor::Visitor(ConnectionListener& listener, std::unique_ptr<Link> link)
    : Task(link->poller()), listener_(listener), caller_{std::move(link)} {
  caller_.link->attach(*this);
  set_needs_progress(true);
}

void ConnectionListener::Visitor::on_frame(Bytes header, Bytes payload) {
  if (greeted_) fail(FI_EPROTO, "it did not wait to be accepted");
  // Any frame that is no challenge tells a dialer with a key that we have none.
  if (wire::parse<wire::BaseHeader>(header).kind == wire::Kind::kChallenge)
    caller_.link->send(bytes_of(wire::BaseHeader{.kind = wire::Kind::kReject}), {}, false);
  caller_.hello = wire::parse_hello(header, payload);
  if (caller_.hello.base.flags != wire::kConnecting)
    fail(FI_EPROTO, "a connectionless endpoint cannot talk to a passive one");
  caller_.user_data.assign(payload.begin(), payload.end());
  greeted_ = true;
  activate();
}

void ConnectionListener::Visitor::on_end(const Failure& cause) noexcept {
  end_ = cause;
  activate();
}

bool ConnectionListener::Visitor::poll() {
  if (end_) {
    listener_.log_.warn(FI_LOG_EP_CTRL, "dropped a connection from a stranger: {}", end_->what());
  } else {
    caller_.link->forget_user();
    caller_.link->leave_poller();
    listener_.handler_(std::move(caller_));
  }
  OwningList<Visitor>::take(*this);
  return true;
}

}  // namespace weft
