#include "engine/session/peer_directory.h"

namespace weft {

void PeerDirectory::use_address_table(const AddressTable& table) {
  table_ = &table;
  index_mask_ = ~fi_addr_t{0} >> table.context_bits();
  lane_shift_ = 63 - table.context_bits();
}

KnownPeer* PeerDirectory::find(PeerId id) const {
  const auto known = index_.find(id);
  return known != index_.end() ? known->second : nullptr;
}

Ref<KnownPeer> PeerDirectory::peer_at(const Address& address) {
  KnownPeer* known = find(address.fingerprint());
  return known != nullptr ? known : new KnownPeer(index_, address);
}

Ref<KnownPeer> PeerDirectory::peer_at_either(const Address& name, const Address& alias) {
  const bool by_alias = find(name.fingerprint()) == nullptr && find(alias.fingerprint()) != nullptr;
  Ref<KnownPeer> peer = peer_at(by_alias ? alias : name);
  peer->add_alias(by_alias ? name : alias);
  return peer;
}

KnownPeer& PeerDirectory::route(fi_addr_t address) {
  if (KnownPeer* peer = routed_peer(address)) return *peer;
  if (table_ == nullptr) fail(FI_ENOAV, "the endpoint has no address vector");
  const fi_addr_t index = address & index_mask_;
  const Address listed = table_->at(index);
  Ref<KnownPeer> peer = peer_at(listed);
  // Of a peer's two addresses, only the one that the program gave is known to be within reach.
  peer->address = listed;
  auto& routes = table_->shared() ? unsure_routes_ : routes_;
  if (index >= routes.size()) routes.resize(index + 1);
  return *(routes[index] = std::move(peer));
}

void PeerDirectory::route_if_listed(const Peer& peer) {
  if (const auto listing = peer.find_in(*table_)) route(listing->index);
}

void PeerDirectory::forget_route(fi_addr_t index) noexcept {
  if (index < routes_.size()) routes_[index].reset();
  if (index < unsure_routes_.size()) unsure_routes_[index].reset();
}

}  // namespace weft
