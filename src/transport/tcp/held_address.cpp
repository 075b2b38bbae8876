#include "transport/tcp/held_address.h"

#include "base/os/fork_delay.h"

namespace weft::tcp {
namespace {

struct HeldAddresses {
  // Never destroyed: links still end while the process exits.
  static HeldAddresses& instance() {
    static HeldAddresses& held = *new HeldAddresses;
    return held;
  }

  ProcessMutex mutex;
  List<HeldAddress> all;
};

}  // namespace

HeldAddress::HeldAddress(int socket, const Address& address)
    : socket_(duplicate(socket, "cannot keep listening")), port_(address.port()) {
  HeldAddresses& held = HeldAddresses::instance();
  const std::lock_guard hold(held.mutex);
  held.all.push_back(*this);
}

HeldAddress::~HeldAddress() {
  const std::lock_guard hold(HeldAddresses::instance().mutex);
  unlink();
  socket_ = {};
}

bool HeldAddress::give_way(int low, int high) {
  HeldAddresses& held = HeldAddresses::instance();
  const std::lock_guard hold(held.mutex);
  bool any = false;
  for (HeldAddress& each : held.all) {
    if (each.port_ < low || each.port_ > high || !each.socket_) continue;
    each.socket_ = {};
    any = true;
  }
  return any;
}

}  // namespace weft::tcp
