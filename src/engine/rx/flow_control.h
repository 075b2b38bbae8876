// Bounds the memory that one peer can make a receive context spend. No link ever stops being read, since what
// the program waits for may lie behind what it does not want yet. Instead the peer is told to keep things:
//
//   While                                    The peer
//   the budget is exceeded                   is throttled, and sends only an RTS for each message
//   the budget is exhausted                  keeps those too, unless the program may be waiting for one
//   too many completion entries are unread   is held, and keeps its requests with remote CQ data
//
// Credit bounds what is already on its way by then. The other side is tx/credit.h.
#pragma once

#include "engine/rx/match_queue.h"
#include "engine/transfer/responder.h"

namespace weft {

// Keeps one peer's remote CQ data back until the program has caught up. It looks at intervals, which spares
// every read of a completion queue a check.
class RemoteDataHold final : public Task {
 public:
  RemoteDataHold(RxContext& rx, Responder& responder)
      : Task(responder.link().poller()), rx_(rx), responder_(responder) {}

  // Does nothing if the peer is held already.
  void begin();

 private:
  void on_timer() override;
  void on_failure(const Failure& failure) noexcept override { responder_.end_session(failure); }

  RxContext& rx_;
  Responder& responder_;
};

class FlowControl final : private Budget::ThrottledSender, private KeepingSender {
 public:
  explicit FlowControl(Responder& responder) : responder_(responder) {}
  ~FlowControl();

  // With no `rx`, the peer's messages are dropped, and nothing is bounded.
  void open(RxContext* rx, PeerId sender) {
    rx_ = rx;
    sender_ = sender;
  }
  void on_credit_request(const wire::CreditRequest& request);
  // A message of the peer's has become unexpected, with so many bytes of data.
  void note_unexpected(size_t bytes);
  // For a message that may come unsolicited only by invitation. That is given while such messages find their
  // receives waiting, and so need no buffer.
  void note_long_message(bool awaited);
  // The program has been given remote CQ data of the peer's.
  void note_remote_data();
  // Lets the peer send what it need no longer keep, or everything `regardless`.
  void lift_throttle(bool regardless = false) {
    if (throttle_ != wire::Throttle::kOff) [[unlikely]]
      ease_throttle(regardless);
  }

 private:
  void on_budget_restored() noexcept override { responder_.pump_soon(); }
  [[nodiscard]] PeerId id() const override { return sender_; }
  void on_wanted() noexcept override { responder_.pump_soon(); }
  void set_throttle(wire::Throttle level);
  void ease_throttle(bool regardless);

  Responder& responder_;
  RxContext* rx_ = nullptr;
  PeerId sender_ = kAnyPeer;
  wire::Throttle throttle_ = wire::Throttle::kOff;
  bool invited_ = false;
  // The part of its credit that is charged to the budget.
  size_t promised_ = 0;
  // Its data that has become unexpected since it was last given leave to send more.
  size_t unexpected_ = 0;
  // Null until the peer is first held.
  std::unique_ptr<RemoteDataHold> hold_;
};

}  // namespace weft
