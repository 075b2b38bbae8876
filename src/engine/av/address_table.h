#pragma once

#include <rdma/fabric.h>

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "base/net/address.h"
#include "engine/av/address_journal.h"

namespace weft {

// A peer's identity: Address::fingerprint(), which is never kAnyPeer.
using PeerId = uint64_t;
inline constexpr PeerId kAnyPeer = 0;

// The table behind an address vector. Endpoints on any thread consult it, but only when they first meet
// a peer or when epoch() has changed, so its lock is not on the data path.
class AddressTable {
 public:
  // With `user_ids`, an address is reported as FI_ADDR_NOTAVAIL until it has been given an id.
  AddressTable(int context_bits, bool user_ids) : context_bits_(context_bits), user_ids_required_(user_ids) {}

  // From the start, makes this one of several tables, in any process, that hold the same addresses. User ids
  // remain each table's own.
  void share(std::unique_ptr<AddressJournal> journal) { journal_ = std::move(journal); }
  // Whether an index can change its meaning without this process doing anything.
  [[nodiscard]] bool shared() const { return journal_ != nullptr; }

  // At the lowest free index.
  fi_addr_t insert(const Address& address, std::optional<fi_addr_t> user_id = {});
  // Each of these three throws if `index` holds no address.
  void remove(fi_addr_t index);
  void set_user_id(fi_addr_t index, fi_addr_t user_id);
  [[nodiscard]] Address at(fi_addr_t index) const;

  [[nodiscard]] bool holds(fi_addr_t index) const;
  // One past the highest index ever used.
  [[nodiscard]] size_t extent() const;

  // Shows each index with its address. `visitor` must not use the table.
  void visit(const std::function<void(fi_addr_t, const Address&)>& visitor) const;

  struct Listing {
    fi_addr_t index;
    // What completions report as the source.
    fi_addr_t source;
  };
  [[nodiscard]] std::optional<Listing> find(PeerId peer) const noexcept;

  // Changes whenever find() may answer differently. Never zero.
  [[nodiscard]] uint64_t epoch() const {
    return epoch_.load(std::memory_order_relaxed) + (journal_ ? journal_->version() : 0);
  }
  // The leading bits of an fi_addr_t that name a receive context.
  [[nodiscard]] int context_bits() const { return context_bits_; }

 private:
  static constexpr uint32_t kEnd = UINT32_MAX;

  // The hash table is written by hand because its links are 32-bit indices. At a million addresses, a
  // table of this shape took 50 B each and 0.1 s. With boost::intrusive::unordered_multiset it took 65 to 67
  // B and 0.2 to 0.4 s, and with std::unordered_multimap 86 B and 0.2 s. The aim is at most 64 B.
  struct Entry {
    Address address;
    uint32_t next_in_bucket = kEnd;
  };

  [[nodiscard]] size_t bucket_of(PeerId peer) const;
  [[nodiscard]] fi_addr_t default_source(fi_addr_t index) const;
  // Takes the lock and catches up with the other tables of a named address vector.
  [[nodiscard]] std::unique_lock<std::mutex> current() const;
  // Applies the journal's changes that come before position `end`.
  void replay(uint32_t end);
  fi_addr_t enter(const Address& address, std::optional<fi_addr_t> user_id);
  void erase(fi_addr_t index);
  [[nodiscard]] bool occupied(fi_addr_t index) const;
  void require(fi_addr_t index) const;
  void link(uint32_t index);
  void rehash(size_t buckets);
  void store_user_id(fi_addr_t index, fi_addr_t user_id);

  const int context_bits_;
  const bool user_ids_required_;
  std::atomic<uint64_t> epoch_ = 1;

  mutable std::mutex mutex_;
  std::unique_ptr<AddressJournal> journal_;
  // A free entry has an empty address.
  std::deque<Entry> entries_;
  std::set<uint32_t> free_;
  std::vector<uint32_t> buckets_;
  // Only as long as the highest index that has one.
  std::vector<fi_addr_t> user_ids_;
};

}  // namespace weft
