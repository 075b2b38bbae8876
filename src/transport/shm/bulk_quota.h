#pragma once

#include <atomic>
#include <utility>

#include "transport/thresholds.h"

namespace weft::shm {

// Whether a link may write to the whole of its bulk area. A lap that outgrows a processor's own cache lets
// the reader find its lines in the shared one, which can double the bandwidth. But its pages cost memory, and
// time to fault in. So a link earns it by traffic, and only a few hold it: more links make such a lap
// together.
class BulkQuota {
 public:
  BulkQuota() = default;
  BulkQuota(const BulkQuota&) = delete;
  BulkQuota& operator=(const BulkQuota&) = delete;
  ~BulkQuota() { give_back(); }

  // Returns true when it has just been earned.
  bool count(size_t bytes) {
    if (held_ || (bytes_ += bytes) < kPrice) return false;
    bytes_ = 0;
    held_ = holders_.fetch_add(1, std::memory_order_relaxed) < kMostHolders;
    if (!held_) holders_.fetch_sub(1, std::memory_order_relaxed);
    return held_;
  }
  void give_back() {
    bytes_ = 0;
    if (std::exchange(held_, false)) holders_.fetch_sub(1, std::memory_order_relaxed);
  }

  static constexpr size_t kPrice = 8192 * kKiB;
  static constexpr int kMostHolders = 4;

 private:
  static inline std::atomic<int> holders_ = 0;

  size_t bytes_ = 0;
  bool held_ = false;
};

}  // namespace weft::shm
