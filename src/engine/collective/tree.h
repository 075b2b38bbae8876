#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace weft::collective {

// A member's place in a spanning tree. Every subtree is a run of consecutive ranks, whatever the root, so its
// share of an array is contiguous.
struct Tree {
  struct Branch {
    uint32_t first;
    uint32_t end;
  };

  // Logarithmic depth: the head of a run keeps one half and hands the other to that half's first member.
  static Tree halving(uint32_t members, uint32_t root, uint32_t rank);
  // Everyone is the root's child, so nothing is forwarded.
  static Tree star(uint32_t members, uint32_t root, uint32_t rank);

  std::optional<uint32_t> parent;
  // This member and its descendants.
  Branch own;
  // From the top of the tree down. Each is headed by its first member.
  std::vector<Branch> children;
};

}  // namespace weft::collective
