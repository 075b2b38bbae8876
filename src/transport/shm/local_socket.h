// The abstract Unix sockets over which two processes find each other, hand over shared memory and wake each
// other.
#pragma once

#include "base/net/address.h"
#include "base/os/descriptor.h"
#include "base/os/process.h"
#include "transport/preamble.h"
#include "transport/shm/layout_offer.h"

namespace weft::shm {

// Empty if another socket has this address.
Descriptor bind_local(const Address& address);

struct ConnectAttempt {
  enum Outcome { kConnected, kBusy, kNobody, kOtherUser };

  Outcome outcome;
  Descriptor socket;
};

// Connects to whoever has bound `address`, or the wildcard that covers it.
ConnectAttempt connect_local(const Address& address);

// The process at the other end of a socket, as it was when the two connected.
struct LocalPeer {
  // 0 if it is in a pid namespace that this process cannot see.
  ProcessId pid;
  bool same_user;
};
LocalPeer identify_peer(int socket);

// The dialer's only message, which carries the segment. An acceptor sends one only to refuse that.
struct Greeting {
  Preamble preamble;
  // Only the versions count here. Features are offered in the segment.
  LayoutOffer offer = offer_with(0);
};

enum class Handover { kDone, kLater, kPeerGone };

Handover send_segment(int socket, const Descriptor& file);
// Sets `file` when it returns kDone. Throws if the peer sent anything else, and then tells the peer which
// versions this library knows.
Handover receive_segment(int socket, Descriptor& file);
// Whether anything waits to be read.
bool has_input(int socket);

// Makes the peer's socket readable.
void ring_peer(int socket) noexcept;
// Reads what ring_peer() sent, and returns whether the socket is still open. Throws if the peer has refused
// our versions instead.
bool take_rings(int socket);

}  // namespace weft::shm
