#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "engine/match/selector.h"

namespace weft {

// Items in the order of their arrival, each at a fixed position. One that leaves is replaced by null, so no
// index over the log has to hear of it. When the log is full, its owner starts a new one.
template <class Item>
class ArrivalLog {
 public:
  static constexpr size_t kSmallestCapacity = 256;

  ArrivalLog() = default;
  // With room for half as many again, so that the arrivals which fill it pay for its successor.
  explicit ArrivalLog(size_t items) {
    const size_t capacity = std::max(items + items / 2, kSmallestCapacity);
    if (capacity >= UINT32_MAX) throw std::bad_alloc();
    items_.reserve(capacity);
  }

  [[nodiscard]] size_t size() const { return items_.size(); }
  [[nodiscard]] size_t capacity() const { return items_.capacity(); }
  Item*& operator[](size_t position) { return items_[position]; }
  Item* operator[](size_t position) const { return items_[position]; }
  // Both must stay within the capacity. The second adds empty positions.
  void append(Item& item) noexcept { items_.push_back(&item); }
  void extend_to(size_t size) noexcept { items_.resize(size); }

 private:
  std::vector<Item*> items_;
};

// A hash index over an ArrivalLog that costs nothing between searches. A search enters new items only as far
// as it has to look, and unlinks the departed ones that it meets. No keys are stored: a bucket's items are
// only candidates, which the search tests.
class PositionIndex {
 public:
  // For each position of the log: a link, and half a bucket.
  static constexpr size_t kBytesPerPosition = 6;

  // Serves one log of that capacity, always with the same `key_of`.
  explicit PositionIndex(size_t capacity)
      : newer_(new uint32_t[capacity]), newest_(capacity / 2 / kNeighbours * kNeighbours, kNone) {}

  // The oldest item that `accepts`, which must hold only for items with that `key`. Adds to `rejected` the
  // candidates that it tested in vain.
  template <class Item, class KeyOf, class Accepts>
  Item* find(const ArrivalLog<Item>& log, const MatchKey& key, KeyOf key_of, Accepts accepts,
             size_t& rejected) noexcept {
    uint32_t& newest = bucket(key);
    uint32_t previous = newest;
    for (bool more = newest != kNone; more;) {
      const uint32_t position = newer_[previous];
      more = position != newest;
      if (Item* item = log[position]) {
        if (accepts(*item)) return item;
        ++rejected;
        previous = position;
      } else {
        newer_[previous] = newer_[position];
        if (!more) newest = previous == position ? kNone : previous;
      }
    }
    while (entered_ < log.size()) {
      const uint32_t position = entered_++;
      Item* item = log[position];
      if (item == nullptr) continue;
      append(bucket(key_of(*item)), position);
      if (accepts(*item)) return item;
    }
    return nullptr;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  static constexpr size_t kNeighbours = MatchKey::kNeighbours;

  uint32_t& bucket(const MatchKey& key) {
    return newest_[((key.hash() >> 32) * newest_.size() >> 32) ^ key.neighbour()];
  }

  void append(uint32_t& newest, uint32_t position) {
    newer_[position] = newest == kNone ? position : std::exchange(newer_[newest], position);
    newest = position;
  }

  // A bucket's positions form a ring, in which the newest precedes the oldest.
  std::unique_ptr<uint32_t[]> newer_;  // NOLINT(*-avoid-c-arrays)
  std::vector<uint32_t> newest_;
  uint32_t entered_ = 0;
};

}  // namespace weft
