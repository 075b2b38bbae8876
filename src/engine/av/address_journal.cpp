#include "engine/av/address_journal.h"

#include <fmt/core.h>
#include <rdma/fi_errno.h>

#include <array>

#include "base/failure.h"

namespace weft {

// A writer fills a record that is its own, then publishes it by swapping its number into the first free
// position of `order`. That release pairs with the readers' acquire, and positions never have gaps.
struct AddressJournal::Layout {
  std::atomic<uint64_t> records_taken;
  std::atomic<uint64_t> version;
  std::array<std::atomic<uint32_t>, kCapacity + 1> order;  // record numbers, from 1
  std::array<Change, kCapacity> records;
  std::array<fi_addr_t, kCapacity> handles;
};

AddressJournal::AddressJournal(std::string_view domain, std::string_view name, NamedMemory::Access access)
    : memory_(fmt::format("address vector \"{}\" of domain {}", name, domain), sizeof(Layout), access),
      read_only_(access == NamedMemory::Access::kReadExisting) {}

uint32_t AddressJournal::append(const Change& change) {
  if (read_only_) fail(FI_EACCES, "the address vector was opened with FI_READ");
  const uint64_t record = shared().records_taken.fetch_add(1, std::memory_order_relaxed);
  if (record >= kCapacity) fail(FI_ENOSPC, "a named address vector takes at most {} changes", kCapacity);
  shared().records[record] = change;
  for (uint32_t position = replayed_; position < kCapacity; ++position) {
    uint32_t vacant = 0;
    if (!shared().order[position].compare_exchange_strong(vacant, static_cast<uint32_t>(record + 1)))
      continue;
    ++shared().version;
    return position;
  }
  fail(FI_EIO, "the named address vector has been overwritten");
}

std::optional<AddressJournal::Change> AddressJournal::next() const {
  const uint32_t number = shared().order[replayed_].load(std::memory_order_acquire);
  if (number == 0) return std::nullopt;
  if (number <= kCapacity && replayed_ < kCapacity) {
    const Change change = shared().records[number - 1];
    if (change.inserted.empty() || change.inserted.well_formed()) return change;
  }
  fail(FI_EIO, "the named address vector has been overwritten");
}

uint64_t AddressJournal::version() const { return shared().version; }

fi_addr_t* AddressJournal::handles() const { return shared().handles.data(); }

}  // namespace weft
