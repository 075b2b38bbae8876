#pragma once

#include "engine/rx/match_queue.h"
#include "engine/session/connection.h"
#include "engine/session/initiator.h"
#include "engine/session/peer_table.h"

namespace weft {

// Ties together the parts of one endpoint, or of one lane of a scalable endpoint. They, and everything that
// they are bound to, share one lock, which the caller holds.
class Endpoint {
 public:
  struct Options {
    // As wire::Hello says, and not zero.
    uint64_t incarnation;
    Lane lane = 0;
    // False for a lane that has only a transmit context.
    bool receives = true;
    // For unexpected messages.
    size_t budget = SIZE_MAX;
    // For how long a refused first contact is retried.
    Clock::duration grace{};
    // Makes it a connected endpoint.
    ConnectionObserver* connection = nullptr;
    RegionGate::Policy regions;
  };

  Endpoint(const Options& options, RegionTable& region_table, const Log& log);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  // Drops unfinished operations, sends what had been accepted, and says goodbye.
  ~Endpoint();

  // The receive context of a scalable endpoint is closing. Later messages wait for it to be opened again.
  void close_rx() noexcept;

  SessionTable& sessions() { return *sessions_; }
  // The same, for an endpoint that is known to be connectionless, or connected.
  PeerTable& peers() { return dynamic_cast<PeerTable&>(*sessions_); }
  Connection& connection() { return dynamic_cast<Connection&>(*sessions_); }

  PeerDirectory directory;
  Ledger ledger;
  // It must be attached to a MatchQueue before the endpoint has a session.
  RxContext rx;
  RegionGate regions;

 private:
  std::unique_ptr<SessionTable> sessions_;

 public:
  Initiator initiator;
};

}  // namespace weft
