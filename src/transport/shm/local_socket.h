// The abstract Unix sockets over which two processes find each other and hand over shared memory.
#pragma once

#include <optional>

#include "base/net/address.h"
#include "base/os/descriptor.h"

namespace weft::shm {

// Empty if another socket has this address.
Descriptor bind_local(const Address& address);

struct Knock {
  enum Answer { kConnected, kBusy, kNobody, kOtherUser };

  Answer answer;
  Descriptor socket;
};

// Connects to whoever has bound `address`, or the wildcard that covers it.
Knock knock(const Address& address);

bool is_same_user(const Descriptor& socket);

enum class Handover { kDone, kLater, kPeerGone };

Handover send_segment(int socket, const Descriptor& file);
// Sets `file` when it returns kDone. Throws if the peer sent anything else.
Handover receive_segment(int socket, Descriptor& file);

}  // namespace weft::shm
