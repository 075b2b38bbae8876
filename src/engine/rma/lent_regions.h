#pragma once

#include <list>

#include "engine/rma/admission.h"

namespace weft {

// The regions from which a link may have to push again. Nothing answers the data of a read, so its loan
// outlasts the read, until the link lets go or the region closes.
class LentRegions final : public RegionGate::Watcher {
 public:
  explicit LentRegions(RegionGate& gate) : gate_(gate) {}

  // The result is valid until the next call of either function.
  Loan& lend(const Grant& grant) {
    // A link lets go in order, and the last loan may never have been taken up.
    while (!entries_.empty() && entries_.front().loan.empty()) entries_.pop_front();
    if (!entries_.empty() && entries_.back().loan.empty()) entries_.pop_back();
    if (!is_linked()) gate_.watch(*this);
    return entries_.emplace_back(grant).loan;
  }

  void on_regions_changed() noexcept override {
    entries_.remove_if([](const Entry& entry) { return entry.grant.get() == nullptr; });
  }

 private:
  struct Entry {
    explicit Entry(const Grant& grant) : grant(grant) {}

    LastingGrant grant;
    Loan loan;
  };

  RegionGate& gate_;
  std::list<Entry> entries_;
};

}  // namespace weft
