#pragma once

#include <rdma/fabric.h>

#include <atomic>
#include <optional>
#include <string_view>

#include "base/net/address.h"
#include "base/os/named_memory.h"

namespace weft {

// The history of a named address vector. Every process keeps an ordinary table of its own and replays the
// same changes in the same order, so all give an address the same number. No process ever waits for another:
// one that dies or stops in the middle of append() has only wasted a record.
class AddressJournal {
 public:
  // Insertions and removals in the life of one name.
  static constexpr uint32_t kCapacity = 1U << 22;

  struct Change {
    // Empty for a removal.
    Address inserted;
    fi_addr_t removed = FI_ADDR_NOTAVAIL;
  };

  AddressJournal(std::string_view domain, std::string_view name, NamedMemory::Access access);

  // Returns the change's position in the history. It takes effect when next() reaches it.
  uint32_t append(const Change& change);

  // The oldest change that has not been replayed, and its position; pop() moves past it.
  [[nodiscard]] std::optional<Change> next() const;
  [[nodiscard]] uint32_t position() const { return replayed_; }
  void pop() { ++replayed_; }

  // Rises after each change. May be read at any time.
  [[nodiscard]] uint64_t version() const;

  // What fi_av_attr::map_addr points to: at each index that was ever handed out, its fi_addr_t.
  [[nodiscard]] fi_addr_t* handles() const;

 private:
  struct Layout;

  [[nodiscard]] Layout& shared() const { return *reinterpret_cast<Layout*>(memory_.data()); }

  NamedMemory memory_;
  bool read_only_;
  uint32_t replayed_ = 0;
};

}  // namespace weft
