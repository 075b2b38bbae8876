// How a resuming link does without a connection, while descriptors are short.
#include "base/log/log.h"
#include "transport/resume/resuming_link.h"

namespace weft::resume {
namespace {

// A parked session learns of its peer's death only by dialing. With the wait for a peer that refuses, this
// takes less than two seconds.
constexpr auto kShortestCheckInterval = std::chrono::milliseconds(800);
// The interval grows with the sessions of the port that parks them, so that their checks cannot swamp it.
constexpr auto kCheckIntervalPerSession = std::chrono::milliseconds(2);
// The acceptor checks this much earlier. That serves both, and shows whether the opener can be dialed.
constexpr auto kAcceptorsHeadStart = std::chrono::milliseconds(100);
// While nothing waits for the peer, a check only keeps a dead one from holding memory for ever.
constexpr uint8_t kMostChecksLeftOut = 75;
}  // namespace

bool ResumingLink::settled() const {
  return log_.acknowledged() == log_.end() && !user_blocked_ && !finish_wanted_;
}

bool ResumingLink::park() noexcept {
  const auto interval =
      std::max(kShortestCheckInterval, kCheckIntervalPerSession * std::ssize(directory_->sessions));
  const Count notice{
      .kind = Kind::kPark, .check_interval = static_cast<uint32_t>(interval.count()), .taken = taken_};
  or_end([&] {
    if (!put(bytes_of(notice), {}, false)) return;
    carrier_->finish();
    on_parked(interval);
  });
  return state_ != State::kFlowing;
}

void ResumingLink::on_turn() noexcept {
  or_end([&] { set_timer({}); });
}

void ResumingLink::on_parked(std::chrono::milliseconds check_interval) {
  kCoreLog.info(FI_LOG_EP_CTRL, "parked a {} session, to free a descriptor", traits().name);
  drop_connection();
  enter(State::kParked);
  log_.release_spare();
  check_interval_ = std::max(check_interval, kShortestCheckInterval);
  checks_left_out_ = 0;
  schedule_check();
  if (!settled() || !directory_->port_open) unpark();
}

void ResumingLink::schedule_check() {
  const auto openers_wait = check_interval_ + kAcceptorsHeadStart;
  openers_next_check_ = Clock::now() + openers_wait;
  set_timer(role_ == Role::kOpener ? openers_wait : check_interval_);
}

void ResumingLink::check_on_peer() {
  const bool due = !dialed_back_ || user().waits_for_peer() || ++checks_left_out_ > kMostChecksLeftOut;
  due ? unpark() : schedule_check();
}

void ResumingLink::unpark() {
  set_timer({});
  enter(State::kPausing);
  if (role_ == Role::kAcceptor && !dialed_back_)
    patience_.expect_call_within(openers_next_check_ - Clock::now());
}

}  // namespace weft::resume
