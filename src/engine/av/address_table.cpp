#include "engine/av/address_table.h"

#include <rdma/fi_errno.h>

#include <utility>

#include "base/failure.h"

namespace weft {

size_t AddressTable::bucket_of(PeerId peer) const {
  const uint64_t mixed = (peer ^ peer >> 29) * 0x9e3779b97f4a7c15;
  return (mixed >> 32) & (buckets_.size() - 1);
}

fi_addr_t AddressTable::default_source(fi_addr_t index) const {
  return user_ids_required_ ? FI_ADDR_NOTAVAIL : index;
}

std::unique_lock<std::mutex> AddressTable::current() const {
  std::unique_lock hold(mutex_);
  // The table is a cache of the journal, so filling it changes nothing that a caller can see.
  if (journal_) const_cast<AddressTable*>(this)->replay(UINT32_MAX);
  return hold;
}

void AddressTable::replay(uint32_t end) {
  for (; journal_->position() < end; journal_->pop()) {
    const auto change = journal_->next();
    if (!change) return;
    if (!change->inserted.empty()) {
      enter(change->inserted, {});
    } else if (occupied(change->removed)) {  // two processes may have removed it at once
      erase(change->removed);
    }
  }
}

bool AddressTable::occupied(fi_addr_t index) const {
  return index < entries_.size() && !entries_[index].address.empty();
}

void AddressTable::require(fi_addr_t index) const {
  if (!occupied(index)) fail(FI_EINVAL, "the address vector holds no address {:#x}", index);
}

void AddressTable::link(uint32_t index) {
  Entry& entry = entries_[index];
  entry.next_in_bucket = std::exchange(buckets_[bucket_of(entry.address.fingerprint())], index);
}

void AddressTable::rehash(size_t buckets) {
  buckets_ = std::vector<uint32_t>(buckets, kEnd);
  for (uint32_t index = 0; index < entries_.size(); ++index) {
    if (!entries_[index].address.empty()) link(index);
  }
}

void AddressTable::store_user_id(fi_addr_t index, fi_addr_t user_id) {
  while (user_ids_.size() <= index) user_ids_.push_back(default_source(user_ids_.size()));
  user_ids_[index] = user_id;
}

fi_addr_t AddressTable::insert(const Address& address, std::optional<fi_addr_t> user_id) {
  const auto hold = current();
  if (!journal_) return enter(address, user_id);
  replay(journal_->append({address}));
  const fi_addr_t index = enter(address, user_id);
  journal_->pop();
  journal_->handles()[index] = index;
  return index;
}

fi_addr_t AddressTable::enter(const Address& address, std::optional<fi_addr_t> user_id) {
  if (entries_.size() == kEnd) fail(FI_ENOSPC, "the address vector is full");
  if (entries_.size() >= buckets_.size()) rehash(std::max<size_t>(16, 2 * buckets_.size()));
  const uint32_t index = free_.empty() ? entries_.size() : *free_.begin();
  if (user_id || index < user_ids_.size()) store_user_id(index, user_id.value_or(default_source(index)));
  if (free_.erase(index) == 0) entries_.emplace_back();
  entries_[index].address = address;
  link(index);
  ++epoch_;
  return index;
}

void AddressTable::remove(fi_addr_t index) {
  const auto hold = current();
  require(index);
  if (!journal_) return erase(index);
  journal_->append({.removed = index});
}

void AddressTable::erase(fi_addr_t index) {
  free_.insert(index);
  uint32_t* reference = &buckets_[bucket_of(entries_[index].address.fingerprint())];
  while (*reference != index) reference = &entries_[*reference].next_in_bucket;
  *reference = std::exchange(entries_[index], {}).next_in_bucket;
  ++epoch_;
}

void AddressTable::set_user_id(fi_addr_t index, fi_addr_t user_id) {
  const auto hold = current();
  require(index);
  store_user_id(index, user_id);
  ++epoch_;
}

Address AddressTable::at(fi_addr_t index) const {
  const auto hold = current();
  require(index);
  return entries_[index].address;
}

bool AddressTable::holds(fi_addr_t index) const {
  const auto hold = current();
  return occupied(index);
}

void AddressTable::visit(const std::function<void(fi_addr_t, const Address&)>& visitor) const {
  const auto lock = current();
  for (fi_addr_t index = 0; index < entries_.size(); ++index) {
    if (occupied(index)) visitor(index, entries_[index].address);
  }
}

size_t AddressTable::extent() const {
  const auto hold = current();
  return entries_.size();
}

std::optional<AddressTable::Listing> AddressTable::find(PeerId peer) const noexcept try {
  const auto hold = current();
  if (buckets_.empty()) return std::nullopt;
  // An address that was inserted twice is known by its first index.
  uint32_t found = kEnd;
  for (uint32_t index = buckets_[bucket_of(peer)]; index != kEnd; index = entries_[index].next_in_bucket) {
    if (entries_[index].address.fingerprint() == peer) found = std::min(found, index);
  }
  if (found == kEnd) return std::nullopt;
  return Listing{found, found < user_ids_.size() ? user_ids_[found] : default_source(found)};
} catch (const std::exception&) {
  return std::nullopt;  // the journal could not be replayed, which the next call that can fail will report
}

}  // namespace weft
