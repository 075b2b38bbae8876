#include "engine/rx/inbound.h"

namespace weft {
namespace {

// Far more than the buffers of any link can hold while the request to stop is on its way.
constexpr size_t kLargestOverdraft = size_t{512} << 20;

}  // namespace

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

void Inbound::note_stray_message() const {
  log_.warn(FI_LOG_EP_DATA, "dropped a message from {} for receive context {}, which does not exist",
            peer->address.to_string(), lane);
}

}  // namespace weft
