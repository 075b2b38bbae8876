#pragma once

#include <unordered_map>
#include <unordered_set>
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
  // A notice is kept until its partner has a session or is found dead. One that `may_not_have_started` is not
  // taken for dead unless it has been heard from.
  void queue_notice(PeerId partner, const Send& notice, bool may_not_have_started);
  void decline(PeerId partner, uint64_t tag);
  // Sends the notices whose partners have a session. Not to be called by an observer.
  void send_notices() noexcept;
  // Dials each of the other partners once, since a dead one would never come for its notices.
  void probe_partners() noexcept;

  [[nodiscard]] const LocalEnd& local() const { return peers_.local(); }
  [[nodiscard]] const Address& name() const { return peers_.name(); }

 private:
  struct Notice {
    wire::Eager header;
    bool may_not_have_started;
  };

  void on_refused(const KnownPeer& partner) noexcept;

  PeerTable& peers_;
  Initiator& initiator_;
  TxContext tx_;
  std::unordered_map<PeerId, std::vector<Notice>> notices_;
  std::unordered_set<PeerId> unprobed_;
};

}  // namespace weft::collective
