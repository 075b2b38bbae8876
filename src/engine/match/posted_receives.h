// Finding the receive for a message, at a cost that does not grow with the depth of the queue.
#pragma once

#include <array>
#include <forward_list>
#include <optional>

#include "base/list.h"
#include "engine/match/keyed_queues.h"
#include "engine/match/position_index.h"

namespace weft {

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

}  // namespace weft
