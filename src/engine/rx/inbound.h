#pragma once

#include "engine/rx/rx_context.h"
#include "engine/transfer/inbound_transfers.h"

namespace weft {

// The receiving half of a session, and all that a protocol sees of it: who sends, where that goes, and how to
// answer.
class Inbound final : private Budget::ThrottledSender {
 public:
  Inbound(Responder::Owner& owner, Link& link, const Log& log) : responder(owner, link), log_(log) {}

  // So many bytes of this peer's have become unexpected. Throttles it if the budget is spent.
  void note_unexpected(size_t bytes);
  // Lets the peer send its data again if the budget has been restored, or `regardless`.
  void lift_throttle(bool regardless = false);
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
};

}  // namespace weft
