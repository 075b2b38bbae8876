// Tag matching whose cost does not grow with the depth of either queue, whatever the masks.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "base/list.h"
#include "base/pool.h"
#include "engine/keyed_queues.h"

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
  explicit Shape(const Selector& selector) : ignore(selector.ignore), directed(selector.source != kAnyPeer) {}
  bool operator==(const Shape&) const = default;

  [[nodiscard]] MatchKey key(PeerId source, uint64_t tag) const {
    return {directed ? source : kAnyPeer, tag & ~ignore};
  }

  uint64_t ignore;
  bool directed;
};

// Base of a receive.
struct Posted : Listed<>, KeyedHook<Posted> {
  explicit Posted(const Selector& selector) noexcept : selector(selector) {}

  Selector selector;
  // Both are set when it is indexed.
  KeyedQueues<Posted>* index = nullptr;
  uint64_t sequence;
};

// Receives that wait for a message. Most are matched in the order of posting, so one is hashed only when
// a message has passed it by. Hence every indexed receive is older than every other.
template <class Receive, class Pointer>
class PostedReceives {
 public:
  void push(Pointer receive) { fresh_.push_back(std::move(receive)); }

  // The oldest that accepts such a message, or null.
  [[gnu::always_inline]] Receive* find(PeerId sender, uint64_t tag) {
    if (indexed_.empty() && !fresh_.empty() && fresh_.front().selector.accepts(sender, tag)) [[likely]] {
      return &fresh_.front();
    }
    return search(sender, tag);
  }

  [[gnu::always_inline]] Pointer take(Receive& receive) noexcept {
    if (receive.index != nullptr) std::exchange(receive.index, nullptr)->erase(receive);
    return Receives::take(receive);
  }

  // Oldest first, until `visitor` returns false. It may take the receive that it is given.
  template <class Visitor>
  void visit(Visitor visitor) {
    for (Receives* list : {&indexed_, &fresh_}) {
      for (auto next = list->begin(); next != list->end();) {
        if (!visitor(*next++)) return;
      }
    }
  }

 private:
  using Receives = OwningList<Receive, Pointer>;

  struct Group {
    Shape shape;
    KeyedQueues<Posted> queues;
  };

  [[gnu::noinline]] Receive* search(PeerId sender, uint64_t tag) {
    Posted* oldest = nullptr;
    for (const auto& group : groups_) {
      Posted* candidate =
          group->queues.empty() ? nullptr : group->queues.oldest(group->shape.key(sender, tag));
      if (candidate != nullptr && (oldest == nullptr || candidate->sequence < oldest->sequence))
        oldest = candidate;
    }
    if (oldest != nullptr) return static_cast<Receive*>(oldest);
    while (!fresh_.empty()) {
      Receive& receive = fresh_.front();
      if (receive.selector.accepts(sender, tag)) return &receive;
      index(receive);
    }
    return nullptr;
  }

  void index(Receive& receive) {
    const Shape shape(receive.selector);
    receive.index = &group_for(shape).queues;
    receive.key = shape.key(receive.selector.source, receive.selector.tag);
    receive.sequence = ++sequence_;
    receive.index->push(receive);
    indexed_.push_back(Receives::take(receive));
  }

  // There are never more groups than shapes that were in use at once.
  Group& group_for(const Shape& shape) {
    Group* spare = nullptr;
    for (const auto& group : groups_) {
      if (group->shape == shape) return *group;
      if (group->queues.empty()) spare = group.get();
    }
    if (spare == nullptr) return *groups_.emplace_back(std::make_unique<Group>(Group{shape, {}}));
    spare->shape = shape;
    return *spare;
  }

  Receives fresh_;
  Receives indexed_;
  std::vector<std::unique_ptr<Group>> groups_;
  uint64_t sequence_ = 0;
};

struct Waiting;

// One message's place in the index of one shape.
struct WaitingEntry : KeyedHook<WaitingEntry> {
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
    entry->key = index.shape.key(message.sender(), message.tag());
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
