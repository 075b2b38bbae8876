#include "transport/listener.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "base/log/log.h"
#include "base/os/fork_delay.h"

namespace weft {
namespace {

// The kernel cuts this down to its own limit.
constexpr int kBacklog = 65535;
constexpr int kAcceptsPerRound = 64;
constexpr auto kRetryPause = std::chrono::milliseconds(100);

}  // namespace

Listener::Listener(Poller& poller, Descriptor socket) : Task(poller) { set_descriptor(std::move(socket)); }

void Listener::listen() const {
  if (::listen(descriptor(), kBacklog) != 0) fail_errno("cannot listen");
}

void Listener::accept_with(Handler handler) {
  handler_ = std::move(handler);
  // The timer is needed when no descriptor can be had, so the poller must get its own now.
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
  // A child that was forked before the socket had an owner would keep it open.
  const ForkDelay until_owned;
  const int fd = accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (fd < 0 && errno == EAGAIN) return false;
  if (fd < 0 && (errno == EINTR || errno == ECONNABORTED)) return true;
  handler_(Descriptor(fd, "cannot accept a connection"));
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
