#include "transport/resume/resuming_link.h"

#include "base/log/log.h"
#include "base/os/random.h"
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
  const bool may_be_offered_again = taken_ != 0 && (log_.acknowledged() == 0 || epoch_ != 0U);
  if (role_ == Role::kAcceptor && may_be_offered_again) directory_->remember_ended(token_);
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
  set_needs_progress(state != State::kFlowing);
}

Contact ResumingLink::contact() const {
  if (role_ == Role::kAcceptor || taken_ != 0 || log_.acknowledged() != 0) return Contact::kHeard;
  return reached_ ? Contact::kReached : Contact::kNone;
}

// Sending.

bool ResumingLink::send(Bytes header, Bytes payload, bool more) {
  if ((state_ != State::kFlowing || owed_ >= kOwedBeforeRiding) && !make_way()) [[unlikely]]
    return refuse();
  FrameBlock* const block = log_.block_for(size_in_stream(header, payload));
  if (block == nullptr || !carrier_->send_and_keep(header, payload, more, *block)) [[unlikely]]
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
  if (!make_way() || log_.full() || !log_.add_lent(header, payload, loan, send_now)) return refuse();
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
  return false;
}

bool ResumingLink::acknowledge(bool more) {
  if (!carrier_->send(bytes_of(Count{.kind = Kind::kAck, .taken = taken_, .acceptor = acceptor_}), {}, more))
    return false;
  owed_ = 0;
  acknowledged_lately_ = true;
  return true;
}

void ResumingLink::finish() {
  finish_wanted_ = true;
  user_blocked_ = false;
  advance();
}

// Goes through the states as far as the connection has room.
void ResumingLink::advance() {
  if (state_ == State::kCalling) call();
  if (state_ == State::kAnswering && acknowledge(false)) enter(State::kReplaying);
  if (state_ == State::kReplaying) {
    next_ = log_.replay(next_,
                        [&](Bytes header, Bytes payload) { return carrier_->send(header, payload, false); });
    if (next_ == log_.end()) enter(State::kFlowing);
  }
  if (state_ == State::kReporting &&
      carrier_->send(bytes_of(Count{.kind = Kind::kPushed, .taken = log_.end()}), {}, true))
    enter(State::kFlowing);
  if (state_ == State::kFlowing && finish_wanted_ &&
      carrier_->send(bytes_of(Count{.kind = Kind::kFinish}), {}, false)) {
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
  if (!carrier_->send(bytes_of(call), {}, epoch == 0)) return;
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
  if (speaking() && !timer_set()) set_timer(kLazyDelay);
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
    deliver(header, payload);
  });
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
      taken_ += count;
      owed_ += bytes + count * sizeof(FramePrefix);
      or_end([&] { deliver(frames.first(count), bytes); });
    }
    frames = frames.subspan(count);
  }
}

std::byte* ResumingLink::place_for(Bytes header, size_t size) {
  std::byte* place = nullptr;
  if (reading() && is_users(header)) or_end([&] { place = user().place_for(header, size); });
  return place;
}

void ResumingLink::on_own_frame(Bytes header, Bytes payload) {
  if (state_ == State::kEnded) return;
  if (header[0] == kGuardMark) return on_connection_lost(explain_guard_frame(header));
  if (kind_of(header) == Kind::kPiece && reading()) return on_piece(header, payload);
  const Count count = parse_count(header, payload);
  if (count.kind == Kind::kAck && contact() != Contact::kHeard) {
    acceptor_ = count.acceptor;
    // Until the acceptor knows that we have heard it, it must remember the session even past its end.
    owed_ = kOwedBeforeRiding;
  }
  if (state_ == State::kAwaitingAnswer && count.kind == Kind::kEnd) {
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

void ResumingLink::on_batch_end() {
  or_end([&] {
    if (!reading()) return;
    end_batch();
    if (!speaking()) return;
    if (owed_ >= kOwedBeforeHurrying) acknowledge(false);
    if (!timer_set()) set_timer(kLazyDelay);
  });
}

void ResumingLink::on_timer() {
  if (state_ == State::kPausing) return dial();
  if (!speaking()) return;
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
  if (const auto verdict = patience_.judge(cause, contact(), directory_->port_open)) throw Failure(*verdict);
  if (patience_.long_silent() && !was_long_silent) {
    kCoreLog.warn(FI_LOG_EP_CTRL, "peer {}: {}; trying on for up to {} ms in all", peer_.to_string(),
                  cause.what(), directory_->options.limits.silence.count());
  } else if (was_reading) {
    kCoreLog.info(FI_LOG_EP_CTRL, "the {} connection to {} broke; dialing again", traits().name,
                  peer_.to_string());
  }
  set_timer(patience_.pause() +
            (was_reading && role_ == Role::kAcceptor ? kOpenersHeadStart : Clock::duration{}));
}

void ResumingLink::dial() {
  patience_.on_dial();
  try {
    const Clock::duration grace = contact() == Contact::kNone ? grace_ : Clock::duration{};
    use(std::make_unique<Connection>(directory_->options.redial(poller(), peer_, grace)), State::kCalling);
  } catch (const std::exception&) {
    return on_connection_lost(Failure::current());
  }
  on_room();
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
  use(std::move(connection), call.epoch == 0 ? State::kFlowing : State::kAnswering);
  epoch_ = call.epoch;
  if (role_ == Role::kOpener) acceptor_ = call.acceptor;
  on_acknowledged(call.taken);
  next_ = call.taken;
  on_connected();
}

void ResumingLink::on_connected() noexcept {
  patience_.on_connected();
  cancel_timer();
  activate();
}

void ResumingLink::use(std::unique_ptr<Connection> connection, State state) noexcept {
  drop_connection();
  connection_ = std::move(connection);
  carrier_ = &connection_->link();
  carrier_->attach(*this);
  enter(state);
}

void ResumingLink::drop_connection() noexcept {
  carrier_ = nullptr;
  if (connection_) Connection::discard(std::move(connection_));
}

}  // namespace weft::resume
