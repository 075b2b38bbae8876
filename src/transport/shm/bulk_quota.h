#pragma once

#include <atomic>
#include <utility>

#include "transport/shm/ring.h"

namespace weft::shm {

// How much of its bulk area a link may write to. If a lap outgrows the writer's own cache, the reader finds
// the lines in the shared one, which can double the bandwidth. But the pages cost memory, and time to fault
// in. So a link gets the whole area only after much traffic, and only a few links of a process do: where more
// are busy, their short laps outgrow the cache together.
class BulkQuota {
 public:
  BulkQuota() = default;
  BulkQuota(const BulkQuota&) = delete;
  BulkQuota& operator=(const BulkQuota&) = delete;
  ~BulkQuota() { give_back(); }

  [[nodiscard]] uint32_t lap() const { return lap_; }

  void count(size_t bytes) {
    if (lap_ == kBulkSize || (bytes_ += bytes) < kTrafficNeeded) return;
    bytes_ = 0;
    if (holders_.fetch_add(1, std::memory_order_relaxed) < kMostHolders) {
      lap_ = kBulkSize;
    } else {
      holders_.fetch_sub(1, std::memory_order_relaxed);
    }
  }
  void give_back() {
    bytes_ = 0;
    if (std::exchange(lap_, kShortLap) == kBulkSize) holders_.fetch_sub(1, std::memory_order_relaxed);
  }

  static constexpr size_t kTrafficNeeded = 8192 * kKiB;
  static constexpr int kMostHolders = 4;

 private:
  static inline std::atomic<int> holders_ = 0;

  size_t bytes_ = 0;
  uint32_t lap_ = kShortLap;
};

}  // namespace weft::shm
