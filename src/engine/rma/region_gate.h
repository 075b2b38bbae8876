// The check that stands between a peer and registered memory: key, rights and range.
#pragma once

#include "engine/rma/region.h"
#include "engine/wire/frames.h"

namespace weft {

// The first piece of a region, for as long as the endpoint's lock is held.
struct QuickTarget {
  // Null unless all of the segment lies inside.
  [[nodiscard, gnu::always_inline]] std::byte* place_of(const wire::Segment& segment) const {
    if (!lies_within(segment.address, segment.size, base, memory.size())) return nullptr;
    // A region may cover the whole address space, so it may start at null.
    return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(memory.data()) +
                                        (segment.address - base));
  }

  uint64_t base = 0;
  MutableBytes memory;
};

// One endpoint's view of its domain's regions. It remembers recent keys, so that threads on different
// endpoints share no lock.
class RegionGate {
 public:
  // Something through which a peer or a link may reach a region without asking the gate again.
  class Watcher : public Listed<RegionGate> {
   public:
    // Some region has been closed, or something has been given a counter. An access that this rules out must
    // end before the call returns.
    virtual void on_regions_changed() noexcept = 0;

   protected:
    ~Watcher() = default;
  };

  // Which regions the endpoint serves, and how.
  struct Policy {
    // What Region::owner is compared with.
    const void* owner = nullptr;
    // What the endpoint's capabilities allow, whatever a region does.
    uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE;
    // The authorisation key that all its peers have proved, if any.
    std::string auth_key;
  };

  RegionGate(RegionTable& table, Policy policy) : table_(table), policy_(std::move(policy)) {}

  [[nodiscard, gnu::always_inline]] bool serves(uint64_t access) const {
    return (policy_.access & access) == access;
  }

  // Adds `segment` to `grant` if its region allows all of `access`.
  [[gnu::always_inline]] wire::Refusal admit(const wire::Segment& segment, uint64_t access, Grant& grant) {
    Region* region = recent(segment.key);
    if (region == nullptr) region = look_up(segment.key);
    if (region == nullptr) return wire::Refusal::kUnknownKey;
    if (!permits(*region, access)) return wire::Refusal::kNotPermitted;
    if (!lies_within(segment.address, segment.size, region->base, region->memory.size()))
      return wire::Refusal::kOutOfRange;
    if (std::find(grant.regions.begin(), grant.regions.end(), region) == grant.regions.end()) {
      if (region->single_use && region->used.exchange(true)) return wire::Refusal::kUnknownKey;
      grant.regions.push_back(region);
    }
    grant.memory.append(region->memory, segment.address - region->base, segment.size);
    return wire::Refusal::kNone;
  }

  // The quick form, for writing. Empty unless the key was used lately and storing the bytes is all there is
  // to do.
  [[nodiscard, gnu::always_inline]] QuickTarget quick_target(uint64_t key) const {
    const Region* region = recent(key);
    if (region == nullptr || !serves(FI_REMOTE_WRITE) || !permits(*region, FI_REMOTE_WRITE) ||
        region->counters[kWrites] != nullptr || !region->memory.descriptor().is_host())
      return {};
    return {region->base, region->memory.first_piece()};
  }

  void watch(Watcher& watcher) { watchers_.push_back(watcher); }
  // For whoever has closed a region, or bound a counter to one or to the endpoint.
  void review_access() noexcept {
    for (Watcher& watcher : watchers_) watcher.on_regions_changed();
  }

 private:
  // A prime, since keys are often addresses.
  static constexpr size_t kRecent = 31;

  [[nodiscard, gnu::always_inline]] Region* recent(uint64_t key) const {
    Region* region = recent_[key % kRecent].get();
    return region != nullptr && region->key == key && region->open.load(std::memory_order_acquire) ? region
                                                                                                   : nullptr;
  }
  [[gnu::always_inline]] static bool permits(const Region& region, uint64_t access) {
    return (region.access & access) == access;
  }
  [[gnu::noinline]] Region* look_up(uint64_t key) {
    std::shared_ptr<Region> region = table_.find(key);
    if (!region) return nullptr;
    if (const void* only = region->owner; only != nullptr && only != policy_.owner) return nullptr;
    if (!region->auth_key.empty() && region->auth_key != policy_.auth_key) return nullptr;
    // The quick form serves whatever is remembered.
    if (region->single_use) return region.get();
    return (recent_[key % kRecent] = std::move(region)).get();
  }

  RegionTable& table_;
  Policy policy_;
  std::array<std::shared_ptr<Region>, kRecent> recent_;
  List<Watcher, RegionGate> watchers_;
};

}  // namespace weft
