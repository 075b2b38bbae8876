// A session's life, and its sending side.
#include "engine/session/session.h"

#include "base/event/poller.h"
#include "engine/endpoint/endpoint.h"
#include "engine/session/lingering_link.h"

namespace weft {
namespace {

constexpr ptrdiff_t kBytesBetweenListening = 1 << 20;
// One turn of a long transfer, after which the other sessions and the program get theirs.
constexpr ptrdiff_t kBytesPerTurn = 4 << 20;

constexpr int kEffortThatForcesSweep = 64 * Poller::kSystemCall;
constexpr uint8_t kRoundsBeforeRetiring = 2;

}  // namespace

Session::Session(Endpoint& endpoint, std::unique_ptr<Link> link, Peer* peer)
    : Task(link->poller()),
      endpoint_(endpoint),
      link_(std::move(link)),

      unheard_(kBytesBetweenListening) {
  link_->attach(*this);
  if (peer != nullptr) join(*peer);
}

Session::~Session() {
  abandon_arrivals(nullptr);
  leave_peer();
}

void Session::join(Peer& peer) {
  peer.sessions.push_back(this);
  peer.first = peer.sessions.front();
  peer_ = &peer;
}

void Session::listen(bool on) noexcept {
  listening_ = on;
  usual_inbox_ = on ? endpoint_.inbox(0) : nullptr;
}

void Session::allow_quick_sends(bool allowed) noexcept {
  if (allowed == (quick_limit_ != 0)) return;
  quick_limit_ = allowed ? link_->traits().eager_limit + 1 : 0;
  quick_ring_ = allowed ? link_->as_shm() : nullptr;
}

void Session::leave_peer() noexcept {
  if (!peer_) return;
  std::erase(peer_->sessions, this);
  peer_->first = peer_->sessions.empty() ? nullptr : peer_->sessions.front();
}

void Session::supersede() noexcept {
  superseded_ = true;
  leave_peer();
  // If the host was restarted, only a frame will make its kernel end the link.
  attempt([&] { replies_.say(*link_, bytes_of(wire::BaseHeader{.kind = wire::Kind::kAck})); });
}

void Session::greet(Bytes user_data) {
  attempt([&] { replies_.say(*link_, bytes_of(endpoint_.hello()), user_data); });
}

void Session::submit(Pooled<TxOperation> operation) {
  if (unheard_ <= 0) [[unlikely]] {
    unheard_ = kBytesBetweenListening;
    link_->receive();
  }
  if (operation->kind == TxOperation::Kind::kSend) {
    unheard_ -= static_cast<ptrdiff_t>(Budget::kOverhead +
                                       std::min(operation->source.size(), link_->traits().push_limit));
  }
  if (!replies_.backlogged() && !end_) {
    operation = requests_.try_now(*link_, std::move(operation));
    if (!operation) return allow_quick_sends(requests_.clear());
  }
  allow_quick_sends(false);
  requests_.enqueue(std::move(operation));
  attempt([] {});
}

void Session::fetch(uint32_t id, size_t size, std::optional<Window> window) {
  const wire::BaseHeader base{
      .kind = wire::Kind::kCts, .flags = window ? wire::kDirect : wire::kNoFlags, .id = id};
  replies_.say(*link_, bytes_of(wire::Cts{base, size, window.value_or(Window{})}));
}

void Session::say_throttle(bool on) {
  throttling_ = on;
  overdraft_ = 0;
  replies_.say(*link_, bytes_of(wire::BaseHeader{.kind = wire::Kind::kThrottle, .detail = on}));
}

void Session::pump() {
  if (end_) return;
  ptrdiff_t allowance = kBytesPerTurn;
  if (replies_.pump(*link_, allowance)) requests_.pump(*link_, allowance);
  if (allowance <= 0) activate();
  set_needs_progress(!greeted_ || !replies_.empty() || requests_.unsent());
}

void Session::on_batch_end() {
  if (replies_.urgent() || requests_.unsent()) {
    pump();
  } else if (!replies_.empty()) {
    // They wait until the next round. The program's own answer then goes first through shared memory, and
    // elsewhere shares their packet.
    if (link_->as_shm() == nullptr) replies_.say_acknowledgements(*link_);
    activate();
    set_needs_progress(true);
  } else if (listening_) {
    set_needs_progress(false);
  }
}

void Session::on_end(const Failure& cause) noexcept {
  if (end_) return;
  end_ = cause;
  listen(false);
  allow_quick_sends(false);
  activate();
  set_needs_progress(true);
}

bool Session::poll() {
  if (end_) {
    // What the peer sent on its other links before this one ended is reported first. Otherwise a program
    // with several connections on one queue sees their end before their last messages.
    if (rounds_since_end_++ < kRoundsBeforeRetiring) {
      poller().spend(kEffortThatForcesSweep);
      return true;
    }
    endpoint_.retire(*this, Failure(*end_));
    return true;
  }
  deactivate();
  if (throttling_ && !Budget::Debtor::is_linked()) say_throttle(false);
  pump();
  return true;
}

void Session::abandon_arrivals(const Failure* cause) noexcept {
  for (const auto& [id, arrival] : arrivals_) arrival->abandon(cause);
  arrivals_.clear();
}

bool Session::let_go(const CompletionSinks& sinks, const Failure& cause) noexcept {
  for (const auto& [id, arrival] : arrivals_) {
    if (!arrival->let_go(sinks, cause)) return false;
  }
  if (!requests_.let_go(*link_, sinks, cause)) return false;
  // What was dropped may have held others up.
  attempt([] {});
  return true;
}

void Session::abort(const Failure& cause, bool peer_left) noexcept {
  leave_peer();
  abandon_arrivals(&cause);
  requests_.fail_all(cause, peer_left);
}

void Session::close(bool say_goodbye, const Failure* cause) noexcept {
  if (end_ && cause != nullptr) return abort(*cause, heard_goodbye_);
  // Withdrawing exposed memory can cost an RDMA link what it has yet to send. So where nobody is told, and
  // no callback can meet the arrivals meanwhile, they go last.
  if (cause != nullptr || end_ || !peer_) abandon_arrivals(cause);
  requests_.wind_down(cause);
  replies_.drop_reads();
  if (end_ || !peer_) return;
  try {
    auto farewell = std::make_unique<LingeringLink>(std::move(link_));
    ptrdiff_t allowance = PTRDIFF_MAX;
    replies_.pump(*farewell, allowance);
    requests_.pump(*farewell, allowance);
    if (say_goodbye) farewell->send(bytes_of(wire::BaseHeader{.kind = wire::Kind::kGoodbye}), {}, false);
    LingeringLink::leave_behind(std::move(farewell));
  } catch (const std::exception&) {
    if (cause != nullptr) requests_.fail_all(*cause, false);
    endpoint_.log().warn(FI_LOG_EP_CTRL, "a link was cut instead of closed: {}", Failure::current().what());
  }
  abandon_arrivals(cause);
}

}  // namespace weft
