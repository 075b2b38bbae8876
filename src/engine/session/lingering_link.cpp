#include "engine/session/lingering_link.h"

#include "base/log/log.h"

namespace weft {

Farewell::Farewell(std::unique_ptr<Link> link)
    : Link(link->poller(), link->traits()), link_(std::move(link)) {
  link_->attach(*this);
  ++outstanding_;
  link_->settle_pushes();
}

bool Farewell::send(Bytes header, Bytes payload, bool /*more*/) {
  if (!backlog_.empty() || !link_->send(header, payload, true)) backlog_.emplace_back(header, payload);
  return true;
}

void Farewell::leave_behind(std::unique_ptr<Farewell> farewell) noexcept {
  Farewell& self = *farewell.release();
  self.set_owing(true);
  try {
    if (self.backlog_.empty()) self.finish();
  } catch (const std::exception&) {
    self.on_end(Failure::current());
  }
}

void Farewell::finish() {
  for (; !backlog_.empty(); backlog_.pop_front()) {
    if (!backlog_.front().send(*link_)) return;
  }
  if (!std::exchange(finished_, true)) link_->finish();
}

void Farewell::on_end(const Failure& cause) noexcept {
  // The last frame is the goodbye itself.
  if (backlog_.size() > 1) {
    kCoreLog.warn(FI_LOG_EP_DATA, "{} frames of a closed endpoint did not reach their peer: {}",
                  backlog_.size() - 1, cause.what());
  }
  activate();
}

bool Farewell::poll() {
  delete this;
  return true;
}

}  // namespace weft
