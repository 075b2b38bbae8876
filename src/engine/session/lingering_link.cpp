#include "engine/session/lingering_link.h"

#include "engine/session/silence.h"

namespace weft {

LingeringLink::LingeringLink(std::unique_ptr<Link>& link, bool say_goodbye)
    : Task(link->poller()),
      link_(std::move(link)),
      responder_(*this, *link_),
      queue_(*link_, tx_),
      owes_goodbye_(say_goodbye) {
  link_->attach(*this);
  ++outstanding_;
  link_->settle_pushes();
}

LingeringLink::~LingeringLink() {
  link_.reset();  // first, so that exit finds its traffic counted
  --outstanding_;
}

void LingeringLink::leave_behind(std::unique_ptr<Link>& link, Responder& responder, TxQueue& queue,
                                 bool say_goodbye, const Failure* cause, const PeersThread& peers_thread) {
  std::unique_ptr<LingeringLink> lingering(new LingeringLink(link, say_goodbye));
  lingering->peers_thread_ = peers_thread;
  lingering->responder_.inherit(responder);
  if (!queue.tear_down(
          {.reason = Teardown::Reason::kEndpointCloses, .cause = cause, .heir = &lingering->queue_}))
    fail(FI_ENOMEM, "there is no memory to copy what it had yet to send");
  start(std::move(lingering));
}

void LingeringLink::leave_behind(std::unique_ptr<Link> link, Bytes header, Bytes payload) {
  std::unique_ptr<LingeringLink> lingering(new LingeringLink(link, false));
  lingering->responder_.send(header, payload);
  start(std::move(lingering));
}

void LingeringLink::start(std::unique_ptr<LingeringLink> lingering) noexcept {
  LingeringLink& self = *lingering.release();
  self.set_needs_progress(true);
  try {
    self.pump();
  } catch (const std::exception&) {
    self.on_end(Failure::current());
  }
}

void LingeringLink::pump() {
  send_more();
  arrange_wake_up();
}

void LingeringLink::arrange_wake_up() {
  if (peers_thread_.wake == nullptr || peers_thread_.id == kNoWakeId || state_ == State::kEnded) return;
  const uint64_t traffic = link_->traffic();
  if (std::exchange(traffic_, traffic) != traffic && std::exchange(silence_, {}) != Clock::duration())
    cancel_timer();
  if (!timer_set()) set_timer(Silence::wake_up_after(silence_) - silence_);
}

void LingeringLink::send_more() {
  if (state_ != State::kSending) return;
  Allowance allowance = kAllowancePerTurn;
  const bool had_room = responder_.pump(allowance) && queue_.pump(allowance);
  if (allowance <= 0) activate();
  // A peer that closes too would wait for our CTS as we do for its.
  if (queue_.awaits_match() && !queue_.throttled() && !std::exchange(said_closing_, true))
    responder_.send(wire::encode(wire::closing()));
  if (!had_room || queue_.unsent()) return;
  if (owes_goodbye_ && !link_->send(wire::encode(wire::goodbye()), {}, false)) return;
  state_ = State::kFinished;
  link_->finish();
}

void LingeringLink::on_frame(Bytes header, Bytes /*payload*/) {
  const auto base = wire::decode<wire::BaseHeader>(header);
  if (base.kind == wire::Kind::kHello) peers_thread_.id = wire::decode<wire::Hello>(header).wake_id();
  if (state_ != State::kSending) return;
  if (base.kind == wire::Kind::kClosing) on_end({FI_ESHUTDOWN, "it has closed its endpoint too"});
  if (base.kind == wire::Kind::kThrottle) queue_.on_throttle(wire::throttle_of(base));
  if (base.kind == wire::Kind::kCredit) queue_.credit().on_answer(base);
  // A peer that closes too must not wait for us, and what it sends is dropped.
  if (base.kind == wire::Kind::kCreditRequest) responder_.send(wire::encode(wire::credit(wire::kMostCredit)));
  if (base.kind == wire::Kind::kCts) queue_.on_cts(wire::decode<wire::Cts>(header));
}

void LingeringLink::on_timer() {
  peers_thread_.wake(peers_thread_.address, peers_thread_.id);
  silence_ = Silence::wake_up_after(silence_);
  pump();
}

void LingeringLink::on_end(const Failure& cause) noexcept {
  if (std::exchange(state_, State::kEnded) == State::kSending && queue_.unsent()) {
    kCoreLog.warn(FI_LOG_EP_DATA, "{} operations of a closed endpoint did not reach their peer: {}",
                  tx_.operations.taken(), cause.what());
  }
  activate();
}

bool LingeringLink::poll() {
  if (state_ == State::kEnded) {
    delete this;
    return true;
  }
  deactivate();
  // A throttle must be heard between turns.
  link_->receive();
  pump();
  return true;
}

}  // namespace weft
