#pragma once

#include <optional>

#include "base/ref.h"
#include "engine/av/address_table.h"
#include "engine/wire/frames.h"

namespace weft {

// A remote endpoint, as the source of messages. It lasts while a route, a session or an unexpected message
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
      listing_ = find_in(table);
      listing_epoch_ = epoch;
    }
    return listing_;
  }

  [[nodiscard]] std::optional<AddressTable::Listing> find_in(const AddressTable& table) const noexcept {
    const auto listing = table.find(id);
    return listing || alias_ == kAnyPeer ? listing : table.find(alias_);
  }

  // What its messages are matched by, whichever of its addresses a receive names.
  const PeerId id;
  // Where it is dialed.
  Address address;
  // Null unless it has greeted as a rank of a job.
  std::shared_ptr<const wire::Introduction> introduction;

 protected:
  // The fingerprint of a second address, or kAnyPeer.
  [[nodiscard]] PeerId alias() const { return alias_; }
  void set_alias(PeerId alias) {
    alias_ = alias;
    listing_epoch_ = 0;
  }

 private:
  PeerId alias_ = kAnyPeer;
  std::optional<AddressTable::Listing> listing_;
  uint64_t listing_epoch_ = 0;
};

}  // namespace weft
