#include "transport/link.h"

#include "transport/traffic.h"

namespace weft {

Link::~Link() { add_past_traffic(traits_.name, bytes_sent_, bytes_received_); }

void Link::receive() noexcept {
  try {
    if (!ended_) take_input();
  } catch (const std::exception&) {
    on_failure(Failure::current());
  }
}

void Link::end(const Failure& cause) noexcept {
  if (std::exchange(ended_, true)) return;
  deactivate();
  cancel_timer();
  set_needs_progress(false);
  set_descriptor({});
  if (user_ != nullptr) user_->on_end(cause);
}

}  // namespace weft
