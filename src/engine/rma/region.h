// Registered memory, and the check that stands between it and a peer.
#pragma once

#include <atomic>
#include <boost/container/static_vector.hpp>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "engine/completion/completion_sinks.h"
#include "engine/memory/buffer.h"
#include "engine/wire/frames.h"

namespace weft {

class Endpoint;

// Whoever closes a region clears `open`, and then takes the lock of each endpoint once. So a region that
// was seen open under an endpoint's lock stays usable until that lock is released.
struct Region : std::enable_shared_from_this<Region> {
  Buffer memory;
  // The address by which peers know the first byte.
  uint64_t base = 0;
  uint64_t key = 0;
  uint64_t access = 0;
  std::atomic<bool> open = false;
  // If set, only this endpoint serves it.
  std::atomic<const Endpoint*> endpoint = nullptr;
  // Indexed by kReads and kWrites.
  std::array<Counter*, 3> counters{};
  // Whether any endpoint has ever looked it up. Guarded by the table's lock.
  bool found = false;
};

// A domain's regions that allow remote access, by key.
class RegionTable {
 public:
  // False if the key is taken.
  bool add(const std::shared_ptr<Region>& region);
  // Returns whether any endpoint has seen the region.
  bool remove(Region& region) noexcept;
  std::shared_ptr<Region> find(uint64_t key);

 private:
  std::mutex mutex_;
  std::unordered_map<uint64_t, std::shared_ptr<Region>> regions_;
};

// The memory that a remote access may touch.
struct Grant {
  void count(Counted counted, size_t size) const noexcept {
    for (const Region* region : regions) {
      if (region->counters[counted] != nullptr) region->counters[counted]->on_success(nullptr, size);
    }
  }

  TargetMemory memory;
  // Each once.
  boost::container::static_vector<Region*, limits::kPieces> regions;
};

// A grant for a transfer that lasts longer than one hold of the lock.
class LastingGrant {
 public:
  LastingGrant() = default;
  explicit LastingGrant(const Grant& grant);

  // Null once any of its regions has been closed.
  [[nodiscard]] const Grant* get() const;

 private:
  Grant grant_;
  boost::container::static_vector<std::shared_ptr<Region>, limits::kPieces> kept_;
};

// The first piece of a region, for as long as the endpoint's lock is held.
struct PlainTarget {
  // Null unless all of the segment lies inside.
  [[nodiscard, gnu::always_inline]] std::byte* place_of(const wire::Segment& segment) const {
    const uint64_t offset = segment.address - base;
    if (segment.address < base || offset >= memory.size() || segment.size > memory.size() - offset)
      return nullptr;
    // A region may cover the whole address space, so it may start at null.
    return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(memory.data()) + offset);
  }

  uint64_t base = 0;
  MutableBytes memory;
};

// One endpoint's view of the table. It remembers recent keys, so that threads on different endpoints
// share no lock.
class RegionGate {
 public:
  RegionGate(RegionTable& table, const Endpoint& endpoint) : table_(table), endpoint_(endpoint) {}

  // Empty unless the key was used lately, its region may be written, and no counter has to hear of that.
  [[nodiscard, gnu::always_inline]] PlainTarget plain_target(uint64_t key) const {
    const Region* region = recent_[key % kRecent].get();
    if (region == nullptr || region->key != key || !region->open.load(std::memory_order_acquire) ||
        (region->access & FI_REMOTE_WRITE) == 0 || region->counters[kWrites] != nullptr) {
      return {};
    }
    return {region->base, region->memory.first_piece()};
  }

  // Adds `segment` to `grant` if its region allows all of `access`.
  [[gnu::always_inline]] wire::Refusal admit(const wire::Segment& segment, uint64_t access, Grant& grant) {
    Region* region = recent_[segment.key % kRecent].get();
    if (region == nullptr || region->key != segment.key || !region->open.load(std::memory_order_acquire)) {
      region = look_up(segment.key);
      if (region == nullptr) return wire::Refusal::kUnknownKey;
    }
    if ((region->access & access) != access) return wire::Refusal::kNotPermitted;
    const uint64_t offset = segment.address - region->base;
    if (segment.address < region->base || offset > region->memory.size() ||
        segment.size > region->memory.size() - offset) {
      return wire::Refusal::kOutOfRange;
    }
    grant.memory.append(region->memory, offset, segment.size);
    if (std::find(grant.regions.begin(), grant.regions.end(), region) == grant.regions.end()) {
      grant.regions.push_back(region);
    }
    return wire::Refusal::kNone;
  }

 private:
  // A prime, since keys are often addresses.
  static constexpr size_t kRecent = 31;

  Region* look_up(uint64_t key);

  RegionTable& table_;
  const Endpoint& endpoint_;
  std::array<std::shared_ptr<Region>, kRecent> recent_;
};

}  // namespace weft
