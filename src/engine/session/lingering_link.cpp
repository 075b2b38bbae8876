#include "engine/session/lingering_link.h"

#include "base/log/log.h"

namespace weft {

LingeringLink::LingeringLink(std::unique_ptr<Link> link)
    : Link(link->poller(), link->traits()), link_(std::move(link)) {
  link_->attach(*this);
  ++outstanding_;
  link_->settle_pushes();
}

bool LingeringLink::send(Bytes header, Bytes payload, bool /*more*/) {
  if (!backlog_.empty() || !link_->send(header, payload, true)) backlog_.emplace_back(header, payload);
  return true;
}

void LingeringLink::leave_behind(std::unique_ptr<LingeringLink> farewell) noexcept {
  LingeringLink& self = *farewell.release();
  self.set_needs_progress(true);
  try {
    if (self.backlog_.empty()) self.finish();
  } catch (const std::exception&) {
    self.on_end(Failure::current());
  }
}

void LingeringLink::finish() {
  for (; !backlog_.empty(); backlog_.pop_front()) {
    if (!backlog_.front().send(*link_)) return;
  }
  if (!std::exchange(finished_, true)) link_->finish();
}

void LingeringLink::on_end(const Failure& cause) noexcept {
  // The last frame is the goodbye itself.
  if (backlog_.size() > 1) {
    kCoreLog.warn(FI_LOG_EP_DATA, "{} frames of a closed endpoint did not reach their peer: {}",
                  backlog_.size() - 1, cause.what());
  }
  activate();
}

bool LingeringLink::poll() {
  delete this;
  return true;
}

}  // namespace weft
