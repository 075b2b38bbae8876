#pragma once

#include <unordered_map>
#include <vector>

#include "engine/session/initiator.h"
#include "engine/session/peer_table.h"

namespace weft::collective {

// The sends and receives of an endpoint's collective operations. They are ordinary messages in a space of
// their own, which the program's queues and counters do not see.
class Messenger {
 public:
  Messenger(PeerTable& peers, Initiator& initiator);

  void send(const Send& message, Bytes payload) { initiator_.send(tx_, message, payload); }
  // The receive fails if `source` dies or leaves, even before it has ever spoken.
  void receive(fi_addr_t source, uint64_t tag, const Buffer& buffer, const OpContext& op_context);
  // Drops the receives that still wait. A shared receive queue would keep them after the endpoint has gone.
  void drop_receives(const Observer& observer) noexcept;

  // These two stand in for a send or a receive that has failed, so that a live partner does not wait for it.
  // They need neither the address vector nor a session of our own: a partner that waits has dialed us.
  void queue_notice(PeerId partner, const Send& notice);
  void decline(PeerId partner, uint64_t tag);
  // Sends the notices whose partners have a session. Not to be called by an observer.
  void send_notices() noexcept;

  [[nodiscard]] const LocalEnd& local() const { return peers_.local(); }
  [[nodiscard]] const Address& name() const { return peers_.name(); }

 private:
  PeerTable& peers_;
  Initiator& initiator_;
  TxContext tx_;
  std::unordered_map<PeerId, std::vector<wire::Eager>> notices_;
};

}  // namespace weft::collective
