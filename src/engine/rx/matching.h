// Tag matching whose cost does not grow with the depth of either queue.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <boost/container/static_vector.hpp>
#include <forward_list>
#include <optional>
#include <vector>

#include "base/list.h"
#include "engine/rx/keyed_queues.h"
#include "engine/rx/position_index.h"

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

// What a receive can be looked up by, other than a message.
enum class Attribute : uint8_t { kContext, kSource };

// Receives that wait for a message, oldest first. Most are matched in that order, so one is hashed only
// when a message has passed it by. Hence the indexed receives come before all others. A search probes one
// table for each shape that they have.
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
      Posted* oldest = nullptr;
      for (Group& group : groups_) {
        if (Posted* candidate = group.queues.oldest(group.shape.key(sender, tag))) {
          if (oldest == nullptr || candidate->sequence < oldest->sequence) oldest = candidate;
        } else if (group.queues.empty()) {
          return nullptr;  // for find(), which sets the group aside
        }
      }
      if (oldest != nullptr) return static_cast<Receive*>(oldest);
    }
    const auto next = std::next(last_indexed_);
    if (next == receives_.end() || !next->selector.accepts(sender, tag)) return nullptr;
    if (next->index != nullptr) __builtin_unreachable();  // spares take() the question
    return &*next;
  }

  // The oldest that accepts such a message, or null.
  Receive* find(PeerId sender, uint64_t tag) {
    set_aside_empty_groups();
    if (Receive* receive = find_within<Reach::kIndexed>(sender, tag)) return receive;
    return index_until([&](const Receive& receive) { return receive.selector.accepts(sender, tag); });
  }

  // The oldest whose attribute has that value, or null. `value_of(receive)` gives the attribute.
  template <class ValueOf>
  Receive* find_by(Attribute attribute, uint64_t value, ValueOf value_of) noexcept {
    const auto has_value = [&](const Receive& receive) { return value_of(receive) == value; };
    const auto key_of = [&](const Receive& receive) { return MatchKey{value_of(receive), 0}; };
    size_t rejected = 0;
    for (Receive& receive : receives_) {
      if (has_value(receive)) return &receive;
      if (++rejected != kShortScan) continue;
      if (PositionIndex* index = index_by(attribute))
        return index->find(log_, {value, 0}, key_of, has_value, rejected);
    }
    return nullptr;
  }

  // How many tables a search for a message probes.
  [[nodiscard]] size_t shapes() const { return std::distance(groups_.begin(), groups_.end()); }

  [[gnu::always_inline]] Pointer take(Receive& receive) noexcept {
    const auto place = receives_.iterator_to(receive);
    if (receive.index != nullptr) {
      receive.index->erase(receive);
      if (receive.sequence < log_.size()) log_[receive.sequence] = nullptr;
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

  void set_aside_empty_groups() noexcept {
    for (auto before = groups_.before_begin(); std::next(before) != groups_.end();) {
      if (std::next(before)->queues.empty()) {
        spare_groups_.splice_after(spare_groups_.before_begin(), groups_, before);
      } else {
        ++before;
      }
    }
  }

  // Indexes the receives that are not indexed yet, up to the first that is `wanted`.
  template <class Wanted>
  Receive* index_until(Wanted wanted) {
    Group* group = nullptr;
    for (auto next = std::next(last_indexed_); next != receives_.end(); last_indexed_ = next++) {
      if (wanted(*next)) return &*next;
      if (const Shape shape(next->selector); group == nullptr || group->shape != shape)
        group = &group_for(shape);
      next->index = &group->queues;
      next->sequence = next_sequence_++;
      group->queues.push(*next);
    }
    return nullptr;
  }

  // There are never more groups than shapes that were in use at once.
  Group& group_for(const Shape& shape) {
    for (Group& group : groups_) {
      if (group.shape == shape) return group;
    }
    if (spare_groups_.empty()) return groups_.emplace_front(Group{shape, {}});
    groups_.splice_after(groups_.before_begin(), spare_groups_, spare_groups_.before_begin());
    groups_.front().shape = shape;
    return groups_.front();
  }

  // Null if memory is short, which leaves the search to the scan.
  PositionIndex* index_by(Attribute attribute) noexcept {
    set_aside_empty_groups();
    try {
      // take() clears a receive's place in the log only if it is indexed, to keep the quick path short.
      index_until([](const Receive& /*receive*/) { return false; });
      if (next_sequence_ > log_.capacity()) renumber();
      const size_t logged = log_.size();
      log_.extend_to(next_sequence_);
      for (auto next = receives_.rbegin(); next != receives_.rend() && next->sequence >= logged; ++next)
        log_[next->sequence] = &*next;
      std::optional<PositionIndex>& index = by_attribute_[static_cast<size_t>(attribute)];
      return index ? &*index : &index.emplace(log_.capacity());
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  // Closes the gaps between the sequence numbers, and starts an empty log for them.
  void renumber() {
    by_attribute_ = {};
    log_ = {};
    next_sequence_ = 0;
    for (Receive& receive : receives_) receive.sequence = next_sequence_++;
    log_ = ArrivalLog<Receive>(next_sequence_);
  }

  Receives receives_;
  // The end if none is indexed. The list is a ring, so the next is then the first.
  typename Receives::iterator last_indexed_ = receives_.end();
  std::forward_list<Group> groups_;
  // By sequence number, as of the last find_by() that looked far.
  ArrivalLog<Receive> log_;
  uint64_t next_sequence_ = 0;
  // Empty groups, which keep their tables for the next shape.
  std::forward_list<Group> spare_groups_;
  std::array<std::optional<PositionIndex>, 2> by_attribute_;
};

// Base of an unexpected message.
struct Waiting : Listed<> {
  // In the log, while there is one.
  uint32_t position = 0;
};

// Messages that wait for a receive. `Message` has sender() and tag().
//
// The masks of future receives are unknown, so a shape gets an index once searches have wasted as much as
// building one costs. An index also serves every shape that compares more bits than its own, only with more
// candidates. So when there are too many shapes, two share an index over the bits that both compare.
template <class Message, class Pointer>
class WaitingMessages {
 public:
  // The log and all indexes together never take more, once they have outgrown their smallest size.
  static constexpr size_t kIndexBytesPerMessage = 136;

  [[nodiscard]] bool empty() const { return messages_.empty(); }

  void push(Pointer pointer) noexcept {
    Message& message = messages_.push_back(std::move(pointer));
    ++size_;
    if (indexes_.empty()) return;
    log_.size() < log_.capacity() ? enter(message) : renew_log();
  }

  // The oldest that `selector` accepts, or null.
  Message* find(const Selector& selector) noexcept {
    size_t rejected = 0;
    Message* message = search(selector, best_index_for(Shape(selector)), rejected);
    if (rejected > kShortScan && (waste_ += rejected - kShortScan) > size_ / 2) add_index(selector);
    return message;
  }

  Pointer take(Message& message) noexcept {
    Pointer taken = Messages::take(message);
    --size_;
    if (indexes_.empty()) return taken;
    log_[message.position] = nullptr;
    if (size_ == 0 || oversized()) renew_log();
    return taken;
  }

  // Oldest first. `visitor` may take the message that it is given.
  template <class Visitor>
  void visit(Visitor visitor) {
    for (auto next = messages_.begin(); next != messages_.end();) visitor(*next++);
  }

 private:
  static constexpr size_t kMostIndexes = 10;

  using Messages = OwningList<Message, Pointer>;
  using Shapes = boost::container::static_vector<Shape, kMostIndexes + 1>;

  struct Index {
    Shape shape;
    int compared_bits;
    uint64_t last_search;
    // Made by the first search of each log.
    std::optional<PositionIndex> positions{};
  };

  static constexpr size_t bytes_per_position(size_t indexes) {
    return sizeof(void*) + indexes * PositionIndex::kBytesPerPosition;
  }

  [[nodiscard]] bool oversized() const {
    // A new log has three positions for two messages, and must last while a quarter of them leave.
    static_assert(2 * bytes_per_position(kMostIndexes) <= kIndexBytesPerMessage);
    return log_.capacity() > ArrivalLog<Message>::kSmallestCapacity &&
           log_.capacity() * bytes_per_position(indexes_.size()) > size_ * kIndexBytesPerMessage;
  }

  // Of those that can serve the shape, the one with the fewest candidates. Null if there is none.
  Index* best_index_for(const Shape& shape) {
    Index* best = nullptr;
    for (Index& index : indexes_) {
      if ((index.shape & shape) != index.shape) continue;
      if (best == nullptr || index.compared_bits > best->compared_bits) best = &index;
    }
    return best;
  }

  // False if memory is short, which leaves the search to the scan.
  bool prepare(Index& index) noexcept {
    try {
      if (!index.positions) index.positions.emplace(log_.capacity());
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  Message* search(const Selector& selector, Index* index, size_t& rejected) {
    const auto accepts = [&](const Message& message) {
      return selector.accepts(message.sender(), message.tag());
    };
    ++searches_;
    if (index == nullptr || !prepare(*index)) {
      for (Message& message : messages_) {
        if (accepts(message)) return &message;
        ++rejected;
      }
      return nullptr;
    }
    index->last_search = searches_;
    const Shape shape = index->shape;
    const auto key_of = [&](const Message& message) { return shape.key(message.sender(), message.tag()); };
    return index->positions->find(log_, shape.key(selector.source, selector.tag), key_of, accepts, rejected);
  }

  // Replaces the two shapes that have the most bits in common by those bits.
  static void merge_closest(Shapes& shapes) {
    auto first = shapes.begin();
    auto second = first + 1;
    for (auto one = shapes.begin(); one != shapes.end(); ++one) {
      for (auto other = one + 1; other != shapes.end(); ++other) {
        if ((*one & *other).compared_bits() <= (*first & *second).compared_bits()) continue;
        first = one;
        second = other;
      }
    }
    *first = *first & *second;
    shapes.erase(second);
  }

  // Notes the tag bits that tell some message from what `selector` asks for. Indexes compare only those, so
  // that masks which differ elsewhere share one. A new bit outdates them all.
  void note_telling_bits(const Selector& selector) noexcept {
    uint64_t bits = indexes_.empty() ? 0 : telling_bits_;
    for (const Message& message : messages_) bits |= (message.tag() ^ selector.tag) & ~selector.ignore;
    if (std::exchange(telling_bits_, bits) != bits) indexes_.clear();
  }

  // The searches that passed an index by have paid for building it again.
  void drop_idle_indexes() noexcept {
    std::erase_if(indexes_,
                  [&](const Index& index) { return searches_ - index.last_search > log_.capacity(); });
  }

  [[gnu::noinline]] void add_index(const Selector& selector) noexcept {
    waste_ = 0;
    note_telling_bits(selector);
    const Shape wanted(Selector{.source = selector.source, .ignore = selector.ignore | ~telling_bits_});
    drop_idle_indexes();
    const bool has_log = !indexes_.empty();
    Shapes shapes;
    for (const Index& index : indexes_) shapes.push_back(index.shape);
    if (std::count(shapes.begin(), shapes.end(), wanted) == 0) shapes.push_back(wanted);
    if (shapes.size() > kMostIndexes) merge_closest(shapes);

    std::erase_if(indexes_, [&](const Index& index) {
      return std::count(shapes.begin(), shapes.end(), index.shape) == 0;
    });
    try {
      for (const Shape& shape : shapes) {
        if (std::none_of(indexes_.begin(), indexes_.end(),
                         [&](const Index& index) { return index.shape == shape; }))
          indexes_.push_back({shape, shape.compared_bits(), searches_});
      }
    } catch (const std::bad_alloc&) {
      indexes_.clear();
    }
    if (!has_log || indexes_.empty() || oversized()) renew_log();
  }

  // Replaces the log by one that suits the present number of messages, and empties the indexes.
  [[gnu::noinline]] void renew_log() noexcept {
    drop_idle_indexes();
    if (size_ == 0) indexes_.clear();
    for (Index& index : indexes_) index.positions.reset();
    log_ = {};
    if (indexes_.empty()) return;
    try {
      log_ = ArrivalLog<Message>(size_);
      for (Message& message : messages_) enter(message);
    } catch (const std::bad_alloc&) {
      indexes_.clear();
    }
  }

  void enter(Message& message) noexcept {
    message.position = static_cast<uint32_t>(log_.size());
    log_.append(message);
  }

  Messages messages_;
  size_t size_ = 0;
  // There is a log only while there are indexes.
  std::vector<Index> indexes_;
  ArrivalLog<Message> log_;
  uint64_t searches_ = 0;
  // Candidates that searches have rejected, beyond a short scan each, since an index was last added.
  size_t waste_ = 0;
  uint64_t telling_bits_ = 0;
};

}  // namespace weft
