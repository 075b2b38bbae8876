// Finding the message for a receive, at a cost that does not grow with the depth of the queue.
#pragma once

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <optional>
#include <vector>

#include "base/list.h"
#include "engine/match/position_index.h"

namespace weft {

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
