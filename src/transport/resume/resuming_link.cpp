#include "transport/resume/resuming_link.h"

#include "base/log/log.h"
#include "base/os/random.h"
#include "base/shortage.h"
#include "transport/accept/headroom.h"
#include "transport/thresholds.h"
#include "transport/wrapping/guarded_link.h"

namespace weft::resume {
namespace {

using Contact = Patience::Contact;

// A frame weighs its size, up to this. A longer one is probably lent, and takes no room at its sender.
constexpr size_t kHeaviestFrame = 128 * kKiB;
// With this much owed, an acknowledgement goes ahead of the next frame. A lent frame weighs more, so its
// sender hears of it before any answer to it.
constexpr size_t kOwedBeforeRiding = 16 * kKiB;
// With this much it goes alone, long before the sender runs out of room.
constexpr size_t kOwedBeforeHurrying = 512 * kKiB;
// Less is acknowledged after this long, so that the sender can free its copies.
constexpr auto kLazyDelay = std::chrono::milliseconds(40);
// Both sides dial after a break. The acceptor waits this much longer, so that their calls seldom cross.
constexpr auto kOpenersHeadStart = std::chrono::milliseconds(10);

// A parked session learns of its peer's death only by dialing. With the wait for a peer that refuses, this
// takes less than two seconds.
constexpr auto kShortestCheckInterval = std::chrono::milliseconds(800);
// The interval grows with the sessions of the port that parks them, so that their checks cannot swamp it.
constexpr auto kCheckIntervalPerSession = std::chrono::milliseconds(2);
// The acceptor checks this much earlier. That serves both, and shows whether the opener can be dialed.
constexpr auto kAcceptorsHeadStart = std::chrono::milliseconds(100);
// While nothing waits for the peer, a check only keeps a dead one from holding memory for ever.
constexpr uint8_t kMostChecksLeftOut = 75;
// See look_at_call().
constexpr auto kBetweenLooksAtCall = std::chrono::milliseconds(100);

static_assert(kOwedBeforeRiding <= kShortestLoan && kShortestLoan <= kHeaviestFrame);
static_assert(4 * kOwedBeforeHurrying <= ReplayLog::kMostCopiedBytes);

}  // namespace

ResumingLink::ResumingLink(Poller& poller, std::shared_ptr<Directory> directory, std::unique_ptr<Link> first,
                           const Address& peer, uint8_t lane, Clock::duration grace)
    : Link(poller, first ? first->traits() : *directory->options.traits),
      role_(Role::kOpener),
      peers_lane_(lane),
      directory_(std::move(directory)),
      patience_(directory_->options.limits),
      grace_(grace),
      peer_(peer) {
  fill_random(token_);
  patience_.on_dial();
  if (first) {
    use(std::make_unique<Connection>(std::move(first)), State::kCalling);
  } else {
    enter(State::kPausing);
    set_timer({});
  }
  directory_->add({token_, role_}, *this);
}

ResumingLink::ResumingLink(Poller& poller, const LinkTraits& traits, std::shared_ptr<Directory> directory,
                           const Call& call)
    : Link(poller, traits),
      role_(Role::kAcceptor),
      peers_lane_(call.callers_lane),
      directory_(std::move(directory)),
      patience_(directory_->options.limits),
      token_(call.token),
      acceptor_(directory_->id),
      peer_(call.name) {
  // The first connection has no answer to its call, so an acknowledgement must precede the first frame.
  owed_ = kOwedBeforeRiding;
  directory_->add({token_, role_}, *this);
}

ResumingLink::~ResumingLink() {
  // The connections report the same bytes.
  forget_traffic();
  leave();
}

void ResumingLink::leave() noexcept {
  if (state_ == State::kEnded) return;
  directory_->sessions.erase({token_, role_});
  // A first call, with frames behind it, may still be on its way.
  const bool first_call_may_come = epoch_ != 0U;
  const bool may_be_offered_again = taken_ != 0 && (log_.acknowledged() == 0 || first_call_may_come);
  if (gave_up_ || (role_ == Role::kAcceptor && may_be_offered_again))
    directory_->remember_ended(token_, gave_up_);
  directory_->rationing.leave(*this);
  if (directory_->held_address && !any_session(&ResumingLink::has_data_left))
    directory_->held_address.reset();
  // This spares the peer a call, and is what a peer that finishes waits for.
  try {
    if (speaking() && carrier_->send(bytes_of(Count{.kind = Kind::kEnd, .taken = taken_}), {}, false))
      carrier_->finish();
  } catch (const std::exception&) {
    kCoreLog.info(FI_LOG_EP_CTRL, "cannot tell a peer that its session ends: {}", Failure::current().what());
  }
  log_.drop_lent();
  state_ = State::kEnded;
}

// In a callback of the connection, an exception would end only that.
template <class Step>
[[gnu::always_inline]] inline void ResumingLink::or_end(Step step) noexcept {
  const bool nested = std::exchange(in_callback_, true);
  try {
    step();
  } catch (const std::exception&) {
    on_failure(Failure::current());
  }
  in_callback_ = nested;
}

void ResumingLink::on_failure(const Failure& failure) noexcept {
  leave();
  end(failure);
}

void ResumingLink::enter(State state) noexcept {
  state_ = state;
  // A parked acceptor that cannot dial depends on the opener's checks.
  const bool must_call = role_ == Role::kOpener && !dialed_back_;
  // The opener cannot wake us before it has our greeting, which answers its own.
  const bool awaits_greeting = role_ == Role::kAcceptor && taken_ == 0;
  set_needs_progress(state == State::kParked ? must_call : state != State::kFlowing || awaits_greeting);
}

Contact ResumingLink::contact() const {
  if (role_ == Role::kAcceptor || taken_ != 0 || log_.acknowledged() != 0) return Contact::kHeard;
  return reached_ ? Contact::kReached : Contact::kNone;
}

Patience::OwnPort ResumingLink::own_port() const {
  if (directory_->port_open) return Patience::OwnPort::kOpen;
  return has_data_left() ? Patience::OwnPort::kClosedWithDataLeft : Patience::OwnPort::kClosed;
}

// Sending.

// A frame is taken whole or not at all, so a lack of memory is as good as a lack of room.
template <class Send>
[[gnu::always_inline]] inline bool ResumingLink::offer(Send send) {
  try {
    return send();
  } catch (const std::bad_alloc&) {
    send_failed_ = true;
    if (!timer_set()) set_timer(kLazyDelay);
    return false;
  }
}

bool ResumingLink::put(Bytes header, Bytes payload, bool more) {
  return offer([&] { return carrier_->send(header, payload, more); });
}

bool ResumingLink::send(Bytes header, Bytes payload, bool more) {
  if ((state_ != State::kFlowing || owed_ >= kOwedBeforeRiding) && !make_way()) [[unlikely]]
    return refuse();
  const auto send_now = [&]() __attribute__((always_inline)) {
    FrameBlock* const block = log_.block_for(size_in_stream(header, payload));
    return block != nullptr && carrier_->send_and_keep(header, payload, more, *block);
  };
  if (!offer(send_now)) [[unlikely]]
    return refuse();
  log_.count_appended();
  count_sent(header.size() + payload.size());
  return true;
}

bool ResumingLink::lend(Bytes header, Bytes payload, Loan& loan) {
  if (payload.size() < kShortestLoan) return send(header, payload, false);
  const auto send_now = [&](Bytes /*header*/, Bytes /*payload*/) {
    return carrier_->send(header, payload, false);
  };
  if (!make_way() || log_.full() || !offer([&] { return log_.add_lent(header, payload, loan, send_now); }))
    return refuse();
  count_sent(header.size() + payload.size());
  return true;
}

std::unique_ptr<Exposure> ResumingLink::expose(MutableBytes buffer) {
  std::unique_ptr<Exposure> exposure = speaking() ? carrier_->expose(buffer) : nullptr;
  return exposure ? windows_.add(std::move(exposure), buffer, epoch_.value_or(0)) : nullptr;
}

Link::Push ResumingLink::lend_push(Window window, size_t offset, Bytes data, Loan& loan) {
  if (!make_way() || log_.full()) return refuse(), Push::kNoRoom;
  const std::optional<Window> target = Windows::on_connection(window, epoch_.value_or(0));
  if (!target) return Push::kImpossible;
  const Push result =
      log_.add_pushed(window, offset, data, loan, [&] { return carrier_->push(*target, offset, data); });
  if (result == Push::kNoRoom) refuse();
  if (result != Push::kTaken) return result;
  enter(State::kReporting);
  advance();
  return result;
}

void ResumingLink::settle_pushes() noexcept {
  if (carrier_ != nullptr) carrier_->settle_pushes();
}

void ResumingLink::count_direct(size_t sent, size_t received) {
  Link::count_direct(sent, received);
  if (carrier_ != nullptr) carrier_->count_direct(sent, received);
}

// Sends what must precede the user's next frame, and returns whether that may follow.
bool ResumingLink::make_way() {
  if (state_ != State::kFlowing) advance();
  return state_ == State::kFlowing && (owed_ < kOwedBeforeRiding || acknowledge(!log_.full()));
}

bool ResumingLink::refuse() {
  user_blocked_ = true;
  if (state_ == State::kParked) unpark();
  return false;
}

bool ResumingLink::acknowledge(bool more) {
  if (!put(bytes_of(Count{.kind = Kind::kAck, .taken = taken_ - in_run_, .acceptor = acceptor_}), {}, more))
    return false;
  owed_ = 0;
  acknowledged_lately_ = true;
  return true;
}

void ResumingLink::finish() {
  finish_wanted_ = true;
  user_blocked_ = false;
  state_ == State::kParked ? unpark() : advance();
}

// Goes through the states as far as the connection has room.
void ResumingLink::advance() {
  if (state_ == State::kCalling) call();
  if (state_ == State::kAnswering && acknowledge(false)) enter(State::kReplaying);
  if (state_ == State::kReplaying) {
    next_ = log_.replay(next_, [&](Bytes header, Bytes payload) { return put(header, payload, false); });
    if (next_ == log_.end()) enter(State::kFlowing);
  }
  if (state_ == State::kReporting &&
      put(bytes_of(Count{.kind = Kind::kPushed, .taken = log_.end()}), {}, true))
    enter(State::kFlowing);
  if (state_ == State::kFlowing && finish_wanted_ && put(bytes_of(Count{.kind = Kind::kFinish}), {}, false)) {
    enter(State::kFinishing);
    carrier_->finish();
  }
}

void ResumingLink::call() {
  const auto parity = static_cast<uint32_t>(role_);
  const uint32_t epoch = epoch_ ? *epoch_ + (*epoch_ % 2 == parity ? 2 : 1) : 0;
  const Call call{.kind = contact() == Contact::kHeard ? Kind::kResume : Kind::kOpen,
                  .lane = peers_lane_,
                  .callers_lane = directory_->options.lane,
                  .epoch = epoch,
                  .token = token_,
                  .taken = taken_,
                  .acceptor = acceptor_,
                  .name = directory_->name_for(peer_)};
  if (!put(bytes_of(call), {}, epoch == 0)) return;
  epoch_ = epoch;
  reached_ = true;
  enter(epoch == 0 ? State::kFlowing : State::kAwaitingAnswer);
}

void ResumingLink::on_room() {
  or_end([&] {
    advance();
    if (owed_ >= kOwedBeforeHurrying && speaking()) acknowledge(false);
    if (owed_ != 0 && speaking() && !timer_set()) set_timer(kLazyDelay);
    if (state_ == State::kFlowing && !log_.full() && std::exchange(user_blocked_, false)) user().on_room();
  });
}

bool ResumingLink::poll() {
  deactivate();
  // The peer cannot dial a port that has closed.
  if (state_ == State::kParked && !directory_->port_open) unpark();
  if (speaking() && !timer_set()) set_timer(kLazyDelay);
  if (calling() && !directory_->port_open) set_timer(kBetweenLooksAtCall);
  on_room();
  return true;
}

// Receiving.

bool ResumingLink::take_input() {
  const uint64_t before = taken_;
  // The frames of a read that is being delivered lie in the buffer that another read would reuse.
  if (carrier_ != nullptr && !in_callback_) carrier_->receive();
  return taken_ != before;
}

void ResumingLink::on_frame(Bytes header, Bytes payload) {
  or_end([&]() __attribute__((always_inline)) {
    if (!reading() || !is_users(header)) [[unlikely]]
      return on_own_frame(header, payload);
    ++taken_;
    owed_ += std::min(size_in_stream(header, payload), kHeaviestFrame);
    try {
      deliver(header, payload);
    } catch (const FrameDeclined&) {
      on_declined(1);
    }
  });
}

inline void ResumingLink::take_run(std::span<const Frame> run, size_t bytes) {
  taken_ += in_run_ = run.size();
  try {
    deliver(run, bytes);
  } catch (const FrameDeclined& declined) {
    const auto place = [](const Frame& frame) { return frame.header.data(); };
    const size_t left = run.end() - std::ranges::find(run, declined.header, place);
    // A connection that began meanwhile has counted the whole run.
    if (left == 0 || std::exchange(in_run_, 0) == 0) throw;
    on_declined(left);
  }
  in_run_ = 0;
  owed_ += bytes + run.size() * sizeof(FramePrefix);
}

void ResumingLink::on_frames(std::span<const Frame> frames) {
  while (!frames.empty() && carrier_ != nullptr) {
    size_t count = 0;
    size_t bytes = 0;
    // A long frame may weigh less than its size, and goes by itself.
    for (; count < frames.size() && is_users(frames[count].header) &&
           frames[count].payload.size() <= kGuaranteedPayload;
         ++count)
      bytes += frames[count].header.size() + frames[count].payload.size();
    if (count < 2 || !reading()) {
      count = 1;
      on_frame(frames[0].header, frames[0].payload);
    } else {
      or_end([&] { take_run(frames.first(count), bytes); });
    }
    frames = frames.subspan(count);
  }
}

std::byte* ResumingLink::place_for(Bytes header, size_t size) {
  std::byte* place = nullptr;
  if (!reading() || !is_users(header)) return nullptr;
  or_end([&] {
    try {
      place = user().place_for(header, size);
    } catch (const FrameDeclined&) {
      on_declined(0);
    }
  });
  return place;
}

// The user had no memory for the last `frames` that were counted. The peer still has them, and sends them
// again over the next connection.
void ResumingLink::on_declined(size_t frames) {
  taken_ -= frames;
  declined_ = true;
  end_batch();
  const Failure cause(FI_ENOMEM, "there is no memory for a message that has arrived");
  note_connections_wait(cause);
  on_connection_lost(cause);
}

void ResumingLink::on_own_frame(Bytes header, Bytes payload) {
  if (state_ == State::kEnded) return;
  if (header[0] == kGuardMark) return on_connection_lost(explain_guard_frame(header));
  if (kind_of(header) == Kind::kPiece && reading()) return on_piece(header, payload);
  const Count count = parse_count(header, payload);
  if (count.kind == Kind::kAck && contact() != Contact::kHeard) acceptor_ = count.acceptor;
  if (state_ == State::kAwaitingAnswer && count.kind == Kind::kEnd) {
    if (count.gave_up != 0)
      fail(FI_ETIMEDOUT, "it gave up on us, because we were out of its reach for too long");
    on_connection_lost({FI_ECONNREFUSED, "the endpoint at its address does not know the session"});
  } else if (state_ == State::kAwaitingAnswer && count.kind == Kind::kAck) {
    on_acknowledged(count.taken);
    next_ = count.taken;
    enter(State::kReplaying);
    on_connected();
  } else if (!reading()) {
    fail(FI_EPROTO, "it spoke out of turn while the session was being resumed");
  } else if (count.kind == Kind::kAck) {
    on_acknowledged(count.taken);
  } else if (count.kind == Kind::kPushed) {
    on_pushed(count.taken);
  } else if (count.kind == Kind::kPark) {
    on_acknowledged(count.taken);
    // The connection will not get to the end of its batch.
    end_batch();
    on_parked(std::max(std::chrono::milliseconds(count.check_interval), kShortestCheckInterval));
  } else {
    if (count.kind == Kind::kEnd && count.taken > log_.acknowledged()) on_acknowledged(count.taken);
    fail(FI_ECONNRESET, "its process ended or closed the link");
  }
}

void ResumingLink::on_piece(Bytes header, Bytes payload) {
  windows_.place(parse_piece(header), payload);
  ++taken_;
  owed_ += size_in_stream(header, payload);
}

void ResumingLink::on_pushed(uint64_t count) {
  if (count <= taken_) fail(FI_EPROTO, "it pushed up to frame {}, and {} had come already", count, taken_);
  owed_ += std::min<uint64_t>(count - taken_, kOwedBeforeHurrying / kPieceSize) * kPieceSize;
  taken_ = count;
}

void ResumingLink::on_acknowledged(uint64_t count) {
  const uint64_t sent = state_ == State::kReplaying ? next_ : log_.end();
  if (count < log_.acknowledged() || count > sent)
    fail(FI_EPROTO, "it acknowledged {} frames, after {} of {}", count, log_.acknowledged(), sent);
  if (count > log_.acknowledged() || count == log_.end()) patience_.on_progress();
  if (log_.full()) activate();
  log_.acknowledge(count);
}

void ResumingLink::on_greeted() noexcept {
  greeted_ = true;
  enter(state_);
  // Until the acceptor knows that we have heard it, it must remember the session even past its end.
  if (role_ == Role::kOpener) owed_ = std::max(owed_, kOwedBeforeRiding);
}

void ResumingLink::on_batch_end() {
  or_end([&] {
    if (!reading()) return;
    if (!greeted_ && taken_ != 0) [[unlikely]]
      on_greeted();
    end_batch();
    if (!speaking()) return;
    if (owed_ >= kOwedBeforeHurrying) acknowledge(false);
    if (!timer_set()) set_timer(kLazyDelay);
  });
}

void ResumingLink::on_timer() {
  if (state_ == State::kParked) return check_on_peer();
  if (state_ == State::kPausing) return dial();
  if (std::exchange(send_failed_, false)) on_room();
  if (calling() && !directory_->port_open) look_at_call();
  if (!speaking()) return;
  directory_->rationing.note_use(*this);
  // While acknowledgements go anyway, none goes for the sake of time. If there is no room for one,
  // on_room() sets the timer again.
  if (owed_ != 0 && !acknowledged_lately_ && !acknowledge(false)) return;
  acknowledged_lately_ = false;
  if (owed_ != 0) return set_timer(kLazyDelay);
  if (log_.acknowledged() != log_.end()) return;
  // A stream's log is empty now and then, and its blocks are worth keeping.
  if (std::exchange(sent_at_last_look_, log_.end()) != log_.end()) return set_timer(kLazyDelay);
  log_.release_spare();
}

// Changing connections.

void ResumingLink::on_end(const Failure& cause) noexcept {
  if (state_ == State::kEnded) return;
  // The connection finishes only when the peer is sure to get everything.
  if (state_ == State::kFinishing && cause.code() == FI_ESHUTDOWN) return on_failure(cause);
  or_end([&] { on_connection_lost(cause); });
}

void ResumingLink::on_connection_lost(const Failure& cause) {
  const bool was_reading = reading();
  drop_connection();
  enter(State::kPausing);
  reached_ |= cause.code() == FI_ECONNRESET;
  // With nothing taken, the opener can start again, and a stranger cannot make us dial.
  if (role_ == Role::kAcceptor && taken_ == 0 && log_.end() == 0) throw Failure(cause);

  const bool was_long_silent = patience_.long_silent();
  if (was_reading) patience_.on_dial();
  broken_ |= was_reading;
  if (const auto verdict = patience_.judge(cause, contact(), own_port())) {
    gave_up_ = true;
    throw Failure(*verdict);
  }
  log_break(cause, was_reading, patience_.long_silent() && !was_long_silent);
  set_timer(patience_.pause() +
            (was_reading && role_ == Role::kAcceptor ? kOpenersHeadStart : Clock::duration{}));
  if (!lacks_descriptors(cause)) return directory_->rationing.leave(*this);
  note_connections_wait(cause);
  directory_->rationing.wait(*this);
}

void ResumingLink::log_break(const Failure& cause, bool was_reading, bool long_silent) const noexcept try {
  if (long_silent) {
    kCoreLog.warn(FI_LOG_EP_CTRL, "peer {}: {}; trying on for up to {} ms in all", peer_.to_string(),
                  cause.what(), directory_->options.limits.silence.count());
  } else if (was_reading) {
    kCoreLog.info(FI_LOG_EP_CTRL, "the {} connection to {} broke; dialing again", traits().name,
                  peer_.to_string());
  }
} catch (const std::bad_alloc&) {
  // The address takes memory to write, and the session must outlast a lack of that.
  kCoreLog.info(FI_LOG_EP_CTRL, "a {} connection broke; dialing again", traits().name);
}

void ResumingLink::dial() {
  patience_.on_dial();
  try {
    if (declined_) require_spare_memory();
    directory_->rationing.require_turn(this, poller());
    const Clock::duration grace = contact() == Contact::kNone ? grace_ : Clock::duration{};
    use(std::make_unique<Connection>(directory_->options.redial(poller(), peer_, grace)), State::kCalling);
  } catch (const std::exception&) {
    return on_connection_lost(Failure::current());
  }
  if (!directory_->port_open) set_timer(kBetweenLooksAtCall);
  on_room();
}

// Two closed ports that hold their addresses would wait for each other's answers. So one whose calls have
// all left, and are not answered, lets go. A peer that is only slow loses nothing by that, since it will find
// the call.
void ResumingLink::look_at_call() {
  if (!directory_->held_address) return;
  if (any_session(&ResumingLink::has_yet_to_call)) return set_timer(kBetweenLooksAtCall);
  directory_->held_address.reset();
}

bool ResumingLink::has_yet_to_call() const {
  return has_data_left() && (carrier_ == nullptr || carrier_->traffic() == 0);
}

bool ResumingLink::any_session(bool (ResumingLink::*holds)() const) const {
  return std::ranges::any_of(directory_->sessions,
                             [&](const auto& entry) { return (entry.second->*holds)(); });
}

bool ResumingLink::knows(const Call& call) const {
  return call.kind == Kind::kOpen || contact() != Contact::kHeard || call.acceptor == acceptor_;
}

bool ResumingLink::admits(const Call& call) const {
  if (call.taken < log_.acknowledged() || call.taken > log_.end()) return false;
  // Frames follow the first call unasked, from number 0 on.
  if (call.epoch == 0) return !epoch_;
  return state_ <= State::kCalling || call.epoch > epoch_;
}

void ResumingLink::adopt(std::unique_ptr<Connection> connection, const Call& call) noexcept {
  // The peer may be the first to notice.
  broken_ |= reading();
  use(std::move(connection), call.epoch == 0 ? State::kFlowing : State::kAnswering);
  epoch_ = call.epoch;
  if (role_ == Role::kOpener) acceptor_ = call.acceptor;
  on_acknowledged(call.taken);
  next_ = call.taken;
  on_connected();
}

void ResumingLink::on_connected() noexcept {
  patience_.on_connected();
  if (std::exchange(broken_, false)) ++resumptions_;
  declined_ = false;
  // The last connection may have been dropped in mid-batch, before the user could act on what it brought.
  user_blocked_ |= taken_ != 0 && !finish_wanted_;
  dialed_back_ |= epoch_.value_or(0) % 2 == static_cast<uint32_t>(Role::kAcceptor);
  cancel_timer();
  activate();
}

void ResumingLink::use(std::unique_ptr<Connection> connection, State state) noexcept {
  drop_connection();
  connection_ = std::move(connection);
  carrier_ = &connection_->link();
  carrier_->attach(*this);
  directory_->rationing.on_connected(*this);
  enter(state);
}

void ResumingLink::drop_connection() noexcept {
  carrier_ = nullptr;
  in_run_ = 0;
  if (!connection_) return;
  Connection::discard(std::move(connection_));
  directory_->rationing.leave(*this);
}

// Doing without a connection.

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
  check_interval_ = check_interval;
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
