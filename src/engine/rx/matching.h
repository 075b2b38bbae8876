// Tag matching whose cost does not grow with the depth of either queue, whatever the masks.
#pragma once

#include <algorithm>
#include <forward_list>
#include <memory>
#include <vector>

#include "base/list.h"
#include "base/pool.h"
#include "engine/rx/keyed_queues.h"

namespace weft {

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

  [[nodiscard]] MatchKey key(PeerId source, uint64_t tag) const {
    static_assert(kAnyPeer == 0);
    return {source & source_mask, tag & tag_mask};
  }

  PeerId source_mask;
  uint64_t tag_mask;
};

// Base of a receive.
struct Posted : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>,
                KeyedHook<Posted> {
  explicit Posted(const Selector& wanted) noexcept
      : selector{wanted.source, wanted.tag & ~wanted.ignore, wanted.ignore} {}

  [[nodiscard]] MatchKey key() const { return {selector.source, selector.tag}; }

  Selector selector;
  // Both are set when it is indexed.
  KeyedQueues<Posted>* index = nullptr;
  uint64_t sequence;
};

// How far a quick search goes: to the oldest receive, or through all that are indexed and one more.
enum class Reach { kHead, kIndexed };

// Receives that wait for a message, oldest first. Most are matched in that order, so one is hashed only
// when a message has passed it by. Hence the indexed receives come before all others.
template <class Receive, class Pointer>
class PostedReceives {
 public:
  PostedReceives() = default;
  PostedReceives(const PostedReceives&) = delete;
  PostedReceives& operator=(const PostedReceives&) = delete;
  ~PostedReceives() {
    while (!receives_.empty()) take(receives_.front());
  }

  [[gnu::always_inline]] void push(Pointer receive) { receives_.push_back(*receive.release()); }

  // The oldest that accepts such a message, if that is found within `kReach`.
  template <Reach kReach>
  [[gnu::always_inline]] Receive* find_within(PeerId sender, uint64_t tag) {
    if (last_indexed_ != receives_.end()) {
      if constexpr (kReach == Reach::kHead) return nullptr;
      if (Receive* receive = find_indexed(sender, tag)) return receive;
    }
    const auto next = std::next(last_indexed_);
    if (next == receives_.end() || !next->selector.accepts(sender, tag)) return nullptr;
    if (next->index != nullptr) __builtin_unreachable();  // spares take() the question
    return &*next;
  }

  // The oldest that accepts such a message, or null.
  Receive* find(PeerId sender, uint64_t tag) {
    if (Receive* receive = find_within<Reach::kIndexed>(sender, tag)) return receive;
    Group* group = nullptr;
    for (auto next = std::next(last_indexed_); next != receives_.end(); last_indexed_ = next++) {
      if (next->selector.accepts(sender, tag)) return &*next;
      if (const Shape shape(next->selector); group == nullptr || group->shape != shape)
        group = &group_for(shape);
      next->index = &group->queues;
      next->sequence = ++sequence_;
      group->queues.push(*next);
    }
    return nullptr;
  }

  [[gnu::always_inline]] Pointer take(Receive& receive) noexcept {
    const auto place = receives_.iterator_to(receive);
    if (receive.index != nullptr) {
      receive.index->erase(receive);
      if (place == last_indexed_) --last_indexed_;
    }
    receives_.erase(place);
    return Pointer(&receive);
  }

  // Oldest first, until `visitor` returns false. It may take the receive that it is given.
  template <class Visitor>
  void visit(Visitor visitor) {
    for (auto next = receives_.begin(); next != receives_.end() && visitor(*next++);) {
    }
  }

 private:
  using Receives = boost::intrusive::list<Receive, boost::intrusive::constant_time_size<false>>;

  struct Group {
    Shape shape;
    KeyedQueues<Posted> queues;
  };

  [[gnu::always_inline]] Receive* find_indexed(PeerId sender, uint64_t tag) {
    Posted* oldest = nullptr;
    for (Group& group : groups_) {
      Posted* candidate = group.queues.oldest(group.shape.key(sender, tag));
      if (candidate != nullptr && (oldest == nullptr || candidate->sequence < oldest->sequence))
        oldest = candidate;
    }
    return static_cast<Receive*>(oldest);
  }

  // There are never more groups than shapes that were in use at once.
  Group& group_for(const Shape& shape) {
    Group* spare = nullptr;
    for (Group& group : groups_) {
      if (group.shape == shape) return group;
      if (group.queues.empty()) spare = &group;
    }
    if (spare == nullptr) return groups_.emplace_front(Group{shape, {}});
    spare->shape = shape;
    return *spare;
  }

  Receives receives_;
  // The end if none is indexed. The list is a ring, so the next is then the first.
  typename Receives::iterator last_indexed_ = receives_.end();
  std::forward_list<Group> groups_;
  uint64_t sequence_ = 0;
};

struct Waiting;

// One message's place in the index of one shape.
struct WaitingEntry : KeyedHook<WaitingEntry> {
  [[nodiscard]] MatchKey key() const { return sought; }

  MatchKey sought;
  Waiting* message = nullptr;
  // Its place in the index that was built before this one.
  Pooled<WaitingEntry> next;
};

// Base of an unexpected message.
struct Waiting : Listed<> {
  Pooled<WaitingEntry> entries;
};

// Messages that wait for a receive. The masks of future receives are unknown, so a shape gets its index
// when a receive first has to look past the first few messages. `Message` has sender() and tag().
template <class Message, class Pointer>
class WaitingMessages {
 public:
  ~WaitingMessages() { messages_.clear(); }

  [[nodiscard]] bool empty() const { return messages_.empty(); }

  void push(Pointer pointer) noexcept {
    Message& message = messages_.push_back(std::move(pointer));
    try {
      for (Index& index : indexes_) enter(index, message);
    } catch (const std::exception&) {
      drop_indexes();
    }
  }

  // The oldest that `selector` accepts, or null.
  Message* find(const Selector& selector) noexcept {
    const Shape shape(selector);
    const auto known = std::find_if(indexes_.begin(), indexes_.end(),
                                    [&](const Index& index) { return index.shape == shape; });
    Index* index = known == indexes_.end() ? nullptr : &*known;
    size_t looked_at = 0;
    for (auto message = messages_.begin(); index == nullptr; ++message) {
      if (message == messages_.end()) return nullptr;
      if (selector.accepts(message->sender(), message->tag())) return &*message;
      if (++looked_at == kScanned) index = build_index(shape);
    }
    const WaitingEntry* entry = index->queues.oldest(shape.key(selector.source, selector.tag));
    return entry == nullptr ? nullptr : static_cast<Message*>(entry->message);
  }

  Pointer take(Message& message) noexcept {
    for (auto index = indexes_.rbegin(); index != indexes_.rend(); ++index) {
      index->queues.erase(*message.entries);
      message.entries = std::move(message.entries->next);
    }
    Pointer taken = Messages::take(message);
    if (messages_.empty()) indexes_.clear();
    return taken;
  }

  // Oldest first. `visitor` may take the message that it is given.
  template <class Visitor>
  void visit(Visitor visitor) {
    for (auto next = messages_.begin(); next != messages_.end();) visitor(*next++);
  }

 private:
  using Messages = OwningList<Message, Pointer>;

  static constexpr size_t kScanned = 16;
  static constexpr size_t kMostIndexes = 16;

  struct Index {
    Shape shape;
    KeyedQueues<WaitingEntry> queues;
  };

  void enter(Index& index, Message& message) {
    auto entry = entries_.make();
    entry->sought = index.shape.key(message.sender(), message.tag());
    entry->message = &message;
    entry->next = std::move(message.entries);
    index.queues.push(*entry);
    message.entries = std::move(entry);
  }

  // Null if memory is short, which leaves the search to the scan.
  Index* build_index(const Shape& shape) noexcept {
    if (indexes_.size() == kMostIndexes) drop_indexes();
    try {
      Index& index = indexes_.emplace_back(Index{shape, {}});
      for (Message& message : messages_) enter(index, message);
      return &index;
    } catch (const std::exception&) {
      drop_indexes();
      return nullptr;
    }
  }

  void drop_indexes() noexcept {
    indexes_.clear();
    for (Message& message : messages_) message.entries.reset();
  }

  Messages messages_;
  std::vector<Index> indexes_;
  Pool<WaitingEntry> entries_;
};

}  // namespace weft
