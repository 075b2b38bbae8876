#include "engine/rx/inbound.h"

#include "engine/rx/match_queue.h"

namespace weft {
namespace {

// Far more than the buffers of any link can hold while the request to stop is on its way.
constexpr size_t kLargestOverdraft = size_t{512} << 20;

constexpr auto kBetweenLooks = std::chrono::milliseconds(10);

// Whether the program has left so much unread that more remote CQ data should wait.
bool is_behind(RxContext& rx) {
  const SinkBindings& bound = rx.sinks.bound();
  if (bound.queue != nullptr && bound.queue->crowded()) return true;
  // With FI_RX_CQ_DATA, data that finds no receive is an unexpected message. It is not held for the sake of
  // tagged ones, which the program may mean to receive later.
  return bound.remote_data_takes_receive && rx.budget.exceeded() && rx.queue->has_message(Space::kPlain, {});
}

}  // namespace

void RemoteDataHold::begin() {
  if (timer_set()) return;
  set_timer(kBetweenLooks);
  responder_.send(wire::encode(wire::hold(true)));
}

void RemoteDataHold::on_timer() {
  if (responder_.link().ended()) return;
  if (is_behind(rx_)) return set_timer(kBetweenLooks);
  responder_.send_from_outside([&] { responder_.send(wire::encode(wire::hold(false))); });
}

void Inbound::note_unexpected(size_t bytes) {
  if (overdraft_) {
    *overdraft_ += bytes;
    if (*overdraft_ > kLargestOverdraft)
      fail(FI_EPROTO, "it keeps sending although it was asked to hold its data");
  } else if (rx->budget.exceeded()) {
    rx->budget.remember(*this);
    overdraft_ = 0;
    responder.send(wire::encode(wire::throttle(true)));
  }
}

void Inbound::lift_throttle(bool regardless) {
  if (!overdraft_ || (is_linked() && !regardless)) return;
  unlink();
  overdraft_.reset();
  responder.send(wire::encode(wire::throttle(false)));
}

void Inbound::note_remote_data() {
  if (!is_behind(*rx)) return;
  if (!hold_) hold_ = std::make_unique<RemoteDataHold>(*rx, responder);
  hold_->begin();
}

void Inbound::note_stray_message() const {
  log_.warn(FI_LOG_EP_DATA, "dropped a message from {} for receive context {}, which does not exist",
            peer->address.to_string(), lane);
}

}  // namespace weft
