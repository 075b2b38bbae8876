#include "engine/collective/tree.h"

#include <utility>

namespace weft::collective {

Tree Tree::halving(uint32_t members, uint32_t root, uint32_t rank) {
  Tree tree{.own = {0, members}};
  uint32_t head = root;
  for (Branch run = tree.own; run.end - run.first > 1;) {
    const uint32_t middle = run.first + (run.end - run.first) / 2;
    Branch kept{run.first, middle};
    Branch given{middle, run.end};
    if (head >= middle) std::swap(kept, given);

    if (rank == head) tree.children.push_back(given);
    if (rank == given.first) tree = {.parent = head, .own = given};
    const bool handed_over = rank >= given.first && rank < given.end;
    run = handed_over ? given : kept;
    if (handed_over) head = given.first;
  }
  return tree;
}

Tree Tree::star(uint32_t members, uint32_t root, uint32_t rank) {
  if (rank != root) return {.parent = root, .own = {rank, rank + 1}};
  Tree tree{.own = {0, members}};
  for (uint32_t member = 0; member < members; ++member) {
    if (member != root) tree.children.push_back({member, member + 1});
  }
  return tree;
}

}  // namespace weft::collective
