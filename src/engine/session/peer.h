#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <unordered_map>
#include <vector>

#include "engine/av/address_table.h"

namespace weft {

class Session;

// Counted without locked instructions: whatever shares one of these also shares a lock.
template <class T>
using Counting = boost::intrusive_ref_counter<T, boost::thread_unsafe_counter>;
template <class T>
using Ref = boost::intrusive_ptr<T>;

// What an endpoint knows of one remote address. It lasts while a route, a session or a waiting message
// refers to it.
struct Peer : Counting<Peer> {
  using Directory = std::unordered_map<PeerId, Peer*>;

  enum class Fate : uint8_t { kPresent, kLeft, kLost };

  Peer(Directory& directory, const Address& address)
      : id(address.fingerprint()), address(address), directory(directory) {
    directory.emplace(id, this);
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() { directory.erase(id); }

  // TxQueue go on the session that we had first, which keeps them in order when both sides dial at once.
  Session* first = nullptr;
  const PeerId id;
  // The address book's answer, as of `listing_epoch`.
  std::optional<AddressTable::Listing> listing;
  uint64_t listing_epoch = 0;

  std::vector<Session*> sessions;
  // Zero until it has greeted.
  uint64_t incarnation = 0;
  Fate fate = Fate::kPresent;
  const Address address;
  Directory& directory;
};

}  // namespace weft
