#pragma once

#include "engine/rx/rx_context.h"
#include "engine/transfer/inbound_transfers.h"

namespace weft {

// Keeps one peer from sending requests with remote CQ data until the program has caught up. No post of ours
// precedes their entries, so nothing else bounds them. It looks at intervals, which spares every read of a
// completion queue a check.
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

// The receiving half of a session, and all that a protocol sees of it: who sends, where that goes, and how to
// answer.
class Inbound final : private Budget::ThrottledSender {
 public:
  Inbound(Responder::Owner& owner, Link& link, const Log& log) : responder(owner, link), log_(log) {}

  // So many bytes of this peer's have become unexpected. Throttles it if the budget is spent.
  void note_unexpected(size_t bytes);
  // Lets the peer send its data again if the budget has been restored, or `regardless`.
  void lift_throttle(bool regardless = false);
  // The program has been given remote CQ data of this peer's. Holds the peer if too much is unread.
  void note_remote_data();
  // Logs a message for a receive context that does not exist.
  void note_stray_message() const;

  // Null unless the session is open and its lane has a receive context.
  RxContext* rx = nullptr;
  // Null until a link that we accepted has been greeted.
  Ref<Peer> peer;
  // The one that the peer has asked for.
  Lane lane = 0;
  Responder responder;
  InboundTransfers transfers{responder};

 private:
  void on_budget_restored() noexcept override { responder.pump_soon(); }

  const Log& log_;
  // While the peer is throttled, what it has sent since.
  std::optional<size_t> overdraft_;
  // Null until the peer is first held.
  std::unique_ptr<RemoteDataHold> hold_;
};

}  // namespace weft
