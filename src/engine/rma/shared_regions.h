#pragma once

#include <vector>

#include "engine/rma/admission.h"

namespace weft {

// The regions that one peer may read without us. A region joins when the peer has read from it by the
// ordinary protocol, and so has shown its key. It leaves when it closes, or when something is to count its
// reads.
class SharedRegions final : public RegionGate::Watcher {
 public:
  explicit SharedRegions(RegionGate& gate) : gate_(gate) {}

  // After a read of `grant` has been admitted.
  void share(const Inbound& from, const Grant& grant) {
    DirectReads* reads = from.responder.link().direct_reads();
    if (reads == nullptr || grant.regions.size() != 1) return;
    Region& region = *grant.regions.front();
    rx_ = from.rx;
    if (!may_share(region) ||
        std::ranges::any_of(shared_, [&](const Entry& entry) { return entry.region.get() == &region; }))
      return;
    if (shared_.size() == kMost) shared_.erase(shared_.begin());
    shared_.push_back(
        {region.shared_from_this(), reads->share({region.key, region.base, region.memory.plain_bytes()})});
    if (!is_linked()) gate_.watch(*this);
  }

  void on_regions_changed() noexcept override {
    std::erase_if(shared_, [this](const Entry& entry) { return !may_share(*entry.region); });
  }

 private:
  struct Entry {
    std::shared_ptr<Region> region;
    std::unique_ptr<SharedRegion> handle;
  };

  // The oldest makes room.
  static constexpr size_t kMost = 16;

  [[nodiscard]] bool may_share(const Region& region) const {
    return region.open && !region.single_use && region.memory.is_plain() &&
           region.counters[kReads] == nullptr && rx_->sinks.bound().counters[kReads] == nullptr;
  }

  RegionGate& gate_;
  const RxContext* rx_ = nullptr;
  std::vector<Entry> shared_;
};

}  // namespace weft
