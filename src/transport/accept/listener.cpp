#include "transport/accept/listener.h"

#include <utility>

#include "base/log/log.h"
#include "transport/sockets.h"

namespace weft {
namespace {

constexpr int kAcceptsPerRound = 64;
constexpr auto kRetryPause = std::chrono::milliseconds(100);

}  // namespace

Listener::Listener(Poller& poller, Descriptor socket) : Task(poller) { set_descriptor(std::move(socket)); }

void Listener::listen() const { start_listening(descriptor()); }

void Listener::accept_with(Handler handler) {
  handler_ = std::move(handler);
  // Retrying takes a timer just when descriptors have run out, so the poller is made to create its timer now.
  set_timer(kRetryPause);
  cancel_timer();
  watch(Readiness::kReadable, Readiness::kReadable);
}

void Listener::accept_waiting() noexcept {
  try {
    while (handler_ && accept_one()) {
    }
  } catch (const std::exception&) {
    on_failure(Failure::current());
  }
}

bool Listener::accept_one() {
  std::optional<Descriptor> connection = accept_connection(descriptor());
  if (!connection) return false;
  if (!*connection) return true;
  handler_(std::move(*connection));
  complained_ = false;
  return true;
}

bool Listener::on_ready(Readiness /*events*/) {
  for (int count = 0; count < kAcceptsPerRound; ++count) {
    if (!accept_one()) {
      set_needs_progress(false);
      return true;
    }
  }
  // The progress thread hears of arrivals only, not of those left waiting.
  set_timer({});
  set_needs_progress(true);
  return true;
}

void Listener::on_timer() {
  watch(Readiness::kReadable, Readiness::kReadable);
  on_ready(Readiness::kReadable);
}

bool Listener::poll() {
  deactivate();
  on_timer();
  return true;
}

void Listener::on_failure(const Failure& failure) noexcept {
  if (!std::exchange(complained_, true))
    kCoreLog.warn(FI_LOG_EP_CTRL, "{}; new connections wait", failure.what());
  set_needs_progress(true);
  try {
    set_timer(kRetryPause);
    watch(Readiness::kNone, Readiness::kReadable);
  } catch (const std::exception&) {
    // It has moved to a poller that has no timer yet, and cannot get one now.
    activate();
  }
}

}  // namespace weft
