#include "engine/session/connection_listener.h"

#include "engine/session/lingering_link.h"

namespace weft {

void reject(Caller caller, Poller& poller, Bytes user_data) {
  auto& link = *caller.link;
  link.join_poller(poller);
  if (link.ended()) return;
  auto farewell = std::make_unique<Farewell>(std::move(caller.link));
  farewell->send(bytes_of(wire::Lead{.kind = wire::Kind::kReject}), user_data, false);
  Farewell::leave_behind(std::move(farewell));
}

void Reception::on_link(std::unique_ptr<Link> link) {
  visitors_.push_back(std::make_unique<Visitor>(*this, std::move(link)));
}

Reception::Visitor::Visitor(Reception& reception, std::unique_ptr<Link> link)
    : Task(link->poller()), reception_(reception), caller_{std::move(link)} {
  caller_.link->attach(*this);
  set_owing(true);
}

void Reception::Visitor::on_frame(Bytes header, Bytes payload) {
  if (greeted_) fail(FI_EPROTO, "it did not wait to be accepted");
  // Any frame that is no challenge tells a dialer with a key that we have none.
  if (wire::parse<wire::Lead>(header).kind == wire::Kind::kChallenge)
    caller_.link->send(bytes_of(wire::Lead{.kind = wire::Kind::kReject}), {}, false);
  caller_.hello = wire::parse_hello(header, payload);
  if (caller_.hello.lead.flags != wire::kConnecting)
    fail(FI_EPROTO, "a connectionless endpoint cannot talk to a passive one");
  caller_.user_data.assign(payload.begin(), payload.end());
  greeted_ = true;
  activate();
}

void Reception::Visitor::on_end(const Failure& cause) noexcept {
  end_ = cause;
  activate();
}

bool Reception::Visitor::poll() {
  if (end_) {
    reception_.log_.warn(FI_LOG_EP_CTRL, "dropped a connection from a stranger: {}", end_->what());
  } else {
    caller_.link->forget_user();
    caller_.link->leave_poller();
    reception_.handler_(std::move(caller_));
  }
  OwningList<Visitor>::take(*this);
  return true;
}

}  // namespace weft
