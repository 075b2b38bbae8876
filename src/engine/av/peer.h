#pragma once

#include <optional>

#include "base/ref.h"
#include "engine/av/address_table.h"

namespace weft {

// A remote address, as the source of messages. It lasts while a route, a session or an unexpected message
// refers to it.
class Peer : public RefCounted<Peer> {
 public:
  explicit Peer(const Address& address) : id(address.fingerprint()), address(address) {}
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  virtual ~Peer() = default;

  // Its place in `table`, which is asked again only when it has changed.
  const std::optional<AddressTable::Listing>& listing_in(const AddressTable& table) noexcept {
    if (const uint64_t epoch = table.epoch(); listing_epoch_ != epoch) {
      listing_ = table.find(id);
      listing_epoch_ = epoch;
    }
    return listing_;
  }

  const PeerId id;
  const Address address;

 private:
  std::optional<AddressTable::Listing> listing_;
  uint64_t listing_epoch_ = 0;
};

}  // namespace weft
