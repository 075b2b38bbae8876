// Registered memory.
#pragma once

#include <atomic>
#include <boost/container/static_vector.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "engine/completion/completion_sinks.h"
#include "engine/memory/buffer.h"

namespace weft {

// Whoever closes a region clears `open`, and then takes the lock of each endpoint once. So a region that
// was seen open under an endpoint's lock stays usable until that lock is released.
struct Region : std::enable_shared_from_this<Region> {
  Buffer memory;
  // The address by which peers know the first byte.
  uint64_t base = 0;
  uint64_t key = 0;
  uint64_t access = 0;
  std::atomic<bool> open = false;
  // FI_MR_SINGLE_USE: only the access that sets `used` is admitted.
  bool single_use = false;
  std::atomic<bool> used = false;
  // If set, only the endpoints with this owner serve it (FI_MR_ENDPOINT).
  std::atomic<const void*> owner = nullptr;
  // If not empty, only the endpoints with this authorisation key serve it.
  std::string auth_key;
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

// The memory that a remote access may touch, while the endpoint's lock is held.
struct Grant {
  TargetMemory memory;
  // Each once.
  boost::container::static_vector<Region*, limits::kPieces> regions;
};

// A grant for a transfer that lasts longer than one hold of the lock.
class LastingGrant {
 public:
  explicit LastingGrant(const Grant& grant);

  // Null once any of its regions has been closed.
  [[nodiscard]] const Grant* get() const;

 private:
  Grant grant_;
  boost::container::static_vector<std::shared_ptr<Region>, limits::kPieces> kept_;
};

}  // namespace weft
