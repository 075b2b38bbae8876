#pragma once

#include <cstdint>
#include <exception>
#include <utility>
#include <vector>

#include "engine/address_book.h"

namespace weft {

// What a group of receives with one mask compares: the source, or kAnyPeer, and the tag's unmasked bits.
struct MatchKey {
  PeerId source;
  uint64_t tag;
  bool operator==(const MatchKey&) const = default;
};

template <class Node>
struct KeyedHook {
  MatchKey key;
  // The nodes of one key form a ring, in which the newest precedes the oldest.
  Node* newer;
  Node* older;
  // Only in the oldest node of a key.
  Node* next_key;
};

// A first-in, first-out queue for each key, over nodes that derive from KeyedHook. A bucket chains keys,
// not nodes, so no operation slows down when one key is deep.
template <class Node>
class KeyedQueues {
 public:
  KeyedQueues() : buckets_(16) {}

  [[nodiscard]] bool empty() const { return keys_ == 0; }
  [[nodiscard]] Node* oldest(const MatchKey& key) { return *find(key); }

  void push(Node& node) noexcept {
    Node** place = find(node.key);
    if (Node* first = *place) {
      node.newer = first;
      node.older = std::exchange(first->older, &node);
      node.older->newer = &node;
      return;
    }
    node.newer = node.older = &node;
    node.next_key = nullptr;
    *place = &node;
    if (++keys_ > buckets_.size()) grow();
  }

  void erase(Node& node) noexcept {
    Node** place = find(node.key);
    if (node.newer == &node) {
      *place = node.next_key;
      --keys_;
      return;
    }
    node.newer->older = node.older;
    node.older->newer = node.newer;
    if (*place == &node) {
      node.newer->next_key = node.next_key;
      *place = node.newer;
    }
  }

 private:
  // Neighbouring tags get neighbouring buckets, which keeps a deep queue within the caches.
  Node** bucket(const MatchKey& key) {
    uint64_t hash = ((key.tag >> 6) + key.source * 0xff51afd7ed558ccd) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    return &buckets_[((hash >> 32) + (key.tag & 63)) & (buckets_.size() - 1)];
  }

  // The reference to the key's oldest node, or the null at the end of its bucket.
  Node** find(const MatchKey& key) {
    Node** place = bucket(key);
    while (*place != nullptr && (*place)->key != key) place = &(*place)->next_key;
    return place;
  }

  [[gnu::noinline]] void grow() noexcept {
    std::vector<Node*> previous;
    try {
      previous = std::exchange(buckets_, std::vector<Node*>(4 * buckets_.size()));
    } catch (const std::exception&) {
      return;  // longer chains are only slower
    }
    for (Node* next : previous) {
      while (Node* node = next) {
        next = node->next_key;
        node->next_key = std::exchange(*bucket(node->key), node);
      }
    }
  }

  std::vector<Node*> buckets_;
  size_t keys_ = 0;
};

}  // namespace weft
