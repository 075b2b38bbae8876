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

  // Closes whatever this process holds at the ports from `low` to `high`. Returns whether there was any.
  static bool give_way(int low, int high);

 private:
  Descriptor socket_;
  uint16_t port_;
};

}  // namespace weft::tcp
