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

void HeldAddress::give_way_to(const Address& address) {
  HeldAddresses& held = HeldAddresses::instance();
  const std::lock_guard hold(held.mutex);
  for (HeldAddress& each : held.all) {
    if (each.port_ == address.port()) each.socket_ = {};
  }
}

}  // namespace weft::tcp
