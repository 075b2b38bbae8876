#include "engine/rma/region.h"

namespace weft {

bool RegionTable::add(const std::shared_ptr<Region>& region) {
  const std::lock_guard hold(mutex_);
  return regions_.try_emplace(region->key, region).second;
}

bool RegionTable::remove(Region& region) noexcept {
  const std::lock_guard hold(mutex_);
  region.open = false;
  regions_.erase(region.key);
  return region.found;
}

std::shared_ptr<Region> RegionTable::find(uint64_t key) {
  const std::lock_guard hold(mutex_);
  const auto entry = regions_.find(key);
  if (entry == regions_.end() || !entry->second->open) return nullptr;
  entry->second->found = true;
  return entry->second;
}

LastingGrant::LastingGrant(const Grant& grant) : grant_(grant) {
  for (Region* region : grant.regions) kept_.push_back(region->shared_from_this());
}

const Grant* LastingGrant::get() const {
  const bool open =
      std::all_of(kept_.begin(), kept_.end(), [](const auto& region) { return region->open.load(); });
  return open ? &grant_ : nullptr;
}

}  // namespace weft
