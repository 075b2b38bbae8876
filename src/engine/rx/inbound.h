#pragma once

#include "engine/rx/flow_control.h"
#include "engine/transfer/inbound_transfers.h"

namespace weft {

// The receiving half of a session, and all that a protocol sees of it: who sends, where that goes, and how to
// answer.
class Inbound {
 public:
  Inbound(Responder::Owner& owner, Link& link, const Log& log) : responder(owner, link), log_(log) {}

  // Logs a message for a receive context that does not exist.
  void note_stray_message() const {
    log_.warn(FI_LOG_EP_DATA, "dropped a message from {} for receive context {}, which does not exist",
              peer->address.to_string(), lane);
  }

  // Null unless the session is open and its lane has a receive context.
  RxContext* rx = nullptr;
  // Null until a link that we accepted has been greeted.
  Ref<Peer> peer;
  // The one that the peer has asked for.
  Lane lane = 0;
  Responder responder;
  InboundTransfers transfers{responder};
  FlowControl flow{responder};

 private:
  const Log& log_;
};

}  // namespace weft
