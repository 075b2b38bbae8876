#pragma once

#include "base/list.h"
#include "base/net/address.h"
#include "base/os/descriptor.h"

namespace weft::tcp {

// Keeps the socket of a closed port listening, and accepts nothing. A peer that dials it waits, as for a
// process that is stopped, where a refusal would tell it that the process is dead.
class HeldAddress : public Listed<> {
 public:
  HeldAddress(int socket, const Address& address);
  HeldAddress(const HeldAddress&) = delete;
  HeldAddress& operator=(const HeldAddress&) = delete;
  ~HeldAddress();

  // Closes whatever this process holds in the way of a new port at `address`.
  static void give_way_to(const Address& address);

 private:
  Descriptor socket_;
  uint16_t port_;
};

}  // namespace weft::tcp
