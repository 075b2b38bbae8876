#include "transport/accept/listener.h"

#include <utility>

#include "base/shortage.h"
#include "transport/accept/headroom.h"
#include "transport/sockets.h"

namespace weft {
namespace {

constexpr int kAcceptsPerRound = 64;

}  // namespace

Listener::Listener(Poller& poller, Descriptor socket) : Task(poller) { set_descriptor(std::move(socket)); }

void Listener::listen() const { start_listening(descriptor()); }

void Listener::accept_with(Handler handler, Acceptor& acceptor) {
  acceptor_ = &acceptor;
  handler_ = std::move(handler);
  // Retrying takes a timer just when descriptors have run out, so the poller is made to create its timer now.
  set_timer(std::chrono::milliseconds(100));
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
  if (!held_) {
    if (!has_waiting_connection(descriptor())) return await_arrivals(), false;
    if (!lobby_.make_room()) return pause(), false;
    const Headroom headroom(descriptor());
    std::optional<Descriptor> connection = accept_connection(descriptor());
    if (!connection) return await_arrivals(), false;
    held_ = std::move(*connection);
  }
  if (held_) hand_over(std::move(held_));
  pacing_ = {};
  return true;
}

// The handler gets a copy, because closing the connection would destroy what its dialer has sent.
void Listener::hand_over(Descriptor connection) {
  try {
    handler_(duplicate(connection.get(), "cannot accept a connection"));
  } catch (const std::exception&) {
    if (is_shortage(Failure::current())) held_ = std::move(connection);
    throw;
  }
}

bool Listener::on_ready(Readiness /*events*/) {
  for (int count = 0; count < kAcceptsPerRound; ++count) {
    if (!accept_one()) return true;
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
  note_connections_wait(failure);
  lobby_.clear_out();
  if (lacks_descriptors(failure)) acceptor_->on_lack_of_descriptors();
  pause();
}

// A pause that has begun must still be ended by the timer.
void Listener::await_arrivals() noexcept { set_needs_progress(timer_set() || active()); }

void Listener::pause() noexcept {
  set_needs_progress(true);
  try {
    if (!timer_set()) set_timer(pacing_.next_pause());
    watch(Readiness::kNone, Readiness::kReadable);
  } catch (const std::exception&) {
    // It has moved to a poller that has no timer yet, and cannot get one now.
    activate();
  }
}

}  // namespace weft
