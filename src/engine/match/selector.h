// What tag matching compares, and how it hashes that.
#pragma once

#include <bit>
#include <cstdint>

#include "engine/av/address_table.h"

namespace weft {

// What a group of receives with one mask compares: the source, or kAnyPeer, and the tag's unmasked bits.
struct MatchKey {
  // A table picks a bucket by the high bits of hash(), and then xors in neighbour(). So neighbouring tags get
  // neighbouring buckets, which keeps a deep queue within the caches.
  static constexpr size_t kNeighbours = 64;

  bool operator==(const MatchKey&) const = default;
  [[nodiscard]] uint64_t hash() const {
    return (tag / kNeighbours ^ source * 0xff51afd7ed558ccd) * 0x9e3779b97f4a7c15;
  }
  [[nodiscard]] size_t neighbour() const { return tag % kNeighbours; }

  PeerId source;
  uint64_t tag;
};

// Which messages a receive accepts.
struct Selector {
  PeerId source = kAnyPeer;
  uint64_t tag = 0;
  uint64_t ignore = 0;

  [[nodiscard]] bool accepts(PeerId sender, uint64_t sent_tag) const {
    return ((tag ^ sent_tag) & ~ignore) == 0 && (source == kAnyPeer || source == sender);
  }
};

// Selectors of one shape can share a hash table.
struct Shape {
  explicit Shape(const Selector& selector)
      : source_mask(selector.source == kAnyPeer ? 0 : ~PeerId{0}), tag_mask(~selector.ignore) {}
  bool operator==(const Shape&) const = default;

  // What both compare.
  Shape operator&(Shape other) const {
    other.source_mask &= source_mask;
    other.tag_mask &= tag_mask;
    return other;
  }
  [[nodiscard]] int compared_bits() const { return std::popcount(source_mask) + std::popcount(tag_mask); }

  [[nodiscard]] MatchKey key(PeerId source, uint64_t tag) const {
    static_assert(kAnyPeer == 0);
    return {source & source_mask, tag & tag_mask};
  }

  PeerId source_mask;
  uint64_t tag_mask;
};

// A search tests this many entries of a queue one by one before an index is worth having.
inline constexpr size_t kShortScan = 16;

}  // namespace weft
