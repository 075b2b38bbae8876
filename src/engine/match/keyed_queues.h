#pragma once

#include <cstdint>
#include <exception>
#include <utility>
#include <vector>

#include "engine/match/selector.h"

namespace weft {

template <class Node>
struct KeyedHook {
  // The nodes of one key form a ring, in which the newest precedes the oldest.
  Node* newer;
  Node* older;
  // The pointer to this node if it is the oldest of its key, and otherwise null.
  Node** reference;
  Node* next_key;
};

// A first-in, first-out queue for each key, over nodes that derive from KeyedHook and have a key(). A bucket
// chains keys, not nodes, so no operation slows down when one key is deep.
template <class Node>
class KeyedQueues {
 public:
  KeyedQueues() : buckets_(size_t{1} << kFirstBucketBits) {}

  [[nodiscard]] bool empty() const { return keys_ == 0; }
  [[nodiscard]] Node* oldest(const MatchKey& key) { return *find(key); }

  [[gnu::always_inline]] void push(Node& node) noexcept {
    Node** place = find(node.key());
    if (Node* first = *place) {
      node.reference = nullptr;
      node.newer = first;
      node.older = std::exchange(first->older, &node);
      node.older->newer = &node;
      return;
    }
    node.newer = node.older = &node;
    chain(place, node, nullptr);
    if (++keys_ > buckets_.size()) grow();
  }

  [[gnu::always_inline]] void erase(Node& node) noexcept {
    if (node.newer == &node) {
      *node.reference = node.next_key;
      if (node.next_key != nullptr) node.next_key->reference = node.reference;
      --keys_;
      return;
    }
    node.newer->older = node.older;
    node.older->newer = node.newer;
    if (node.reference != nullptr) chain(node.reference, *node.newer, node.next_key);
  }

 private:
  static constexpr int kFirstBucketBits = 6;
  static_assert(size_t{1} << kFirstBucketBits >= MatchKey::kNeighbours);

  static void chain(Node** place, Node& node, Node* next) {
    *place = &node;
    node.reference = place;
    node.next_key = next;
    if (next != nullptr) next->reference = &node.next_key;
  }

  Node** bucket(const MatchKey& key) { return &buckets_[(key.hash() >> shift_) ^ key.neighbour()]; }

  // The reference to the key's oldest node, or the null at the end of its bucket.
  Node** find(const MatchKey& key) {
    Node** place = bucket(key);
    while (*place != nullptr && (*place)->key() != key) place = &(*place)->next_key;
    return place;
  }

  [[gnu::noinline]] void grow() noexcept {
    std::vector<Node*> previous;
    try {
      previous = std::exchange(buckets_, std::vector<Node*>(4 * buckets_.size()));
    } catch (const std::exception&) {
      return;  // longer chains are only slower
    }
    shift_ -= 2;
    for (Node* next : previous) {
      while (Node* node = next) {
        next = node->next_key;
        Node** place = bucket(node->key());
        chain(place, *node, *place);
      }
    }
  }

  int shift_ = 64 - kFirstBucketBits;
  std::vector<Node*> buckets_;
  size_t keys_ = 0;
};

}  // namespace weft
