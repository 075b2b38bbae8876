// What matching costs as queues grow, in steps and in bytes. A step is one look at a message or a receive.
#include <gtest/gtest.h>
#include <malloc.h>

#include <functional>

#include "engine/match/posted_receives.h"
#include "engine/match/waiting_messages.h"

namespace weft::matching_cost_test {
namespace {

constexpr size_t kDepth = 2000;
constexpr PeerId kSender = 77;

size_t steps = 0;

struct Message : Waiting {
  explicit Message(uint64_t tag) : sent_tag(tag) {}

  [[nodiscard]] static PeerId sender() { return kSender; }
  [[nodiscard]] uint64_t tag() const { return ++steps, sent_tag; }

  uint64_t sent_tag;
};
using Messages = WaitingMessages<Message, std::unique_ptr<Message>>;

// The ignore mask of the n-th receive.
using Masks = std::function<uint64_t(size_t)>;

Masks of_unused_bits(size_t count) {
  return [count](size_t n) { return uint64_t{n % count} << 40; };
}

// Each ignores one of the bits in which the tags differ.
Masks of_used_bits(size_t count) {
  return [count](size_t n) { return uint64_t{1} << n % count; };
}

void fill(Messages& messages, size_t depth) {
  for (size_t tag = 0; tag < depth; ++tag) messages.push(std::make_unique<Message>(tag));
}

// Steps for each receive, while the depth stays the same. Each asks for a recent message, far from the head.
double steps_in_steady_state(Messages& messages, size_t depth, const Masks& masks) {
  const size_t receives = 2 * depth;
  steps = 0;
  for (size_t n = 0; n < receives; ++n) {
    Message* found = messages.find({.tag = depth - 1 - n * 7 % (depth / 2), .ignore = masks(n)});
    messages.push(messages.take(*found));
  }
  return static_cast<double>(steps) / static_cast<double>(receives);
}

double steps_for(size_t depth, const Masks& masks) {
  Messages messages;
  fill(messages, depth);
  return steps_in_steady_state(messages, depth, masks);
}

TEST(MatchingCost, DoesNotGrowWithTheDepthOfUnexpectedMessages) {
  for (const Masks& masks : {of_unused_bits(1), of_unused_bits(17), of_unused_bits(170), of_used_bits(17)})
    EXPECT_LE(steps_for(10 * kDepth, masks), 2 * steps_for(kDepth, masks));
}

TEST(MatchingCost, HasNoCliffInTheNumberOfMasks) {
  for (size_t count = 2; count < 24; ++count) {
    EXPECT_LE(steps_for(kDepth, of_unused_bits(count + 1)), 2 * steps_for(kDepth, of_unused_bits(count)))
        << count;
    EXPECT_LE(steps_for(kDepth, of_used_bits(count + 1)), 2 * steps_for(kDepth, of_used_bits(count)))
        << count;
  }
  EXPECT_LE(steps_for(kDepth, of_unused_bits(170)), 2 * steps_for(kDepth, of_unused_bits(17)));
}

TEST(MatchingCost, OwesNothingToMasksOfEarlierSearches) {
  Messages messages;
  fill(messages, kDepth);
  steps_in_steady_state(messages, kDepth, of_used_bits(15));
  EXPECT_LE(steps_in_steady_state(messages, kDepth, of_unused_bits(1)),
            1.25 * steps_for(kDepth, of_unused_bits(1)));
}

// As when a program probes other communicators: every message has the same value in the bits that tell.
TEST(MatchingCost, OfSearchesThatFindNothingDoesNotGrowWithTheDepth) {
  const auto steps_to_miss = [](size_t depth) {
    Messages messages;
    for (size_t n = 0; n < depth; ++n) messages.push(std::make_unique<Message>(0));
    steps = 0;
    for (size_t n = 0; n < depth; ++n)
      EXPECT_EQ(messages.find({.tag = uint64_t{1} << (40 + n % 20)}), nullptr);
    return steps / depth;
  };
  EXPECT_LE(steps_to_miss(10 * kDepth), 2 * steps_to_miss(kDepth));
}

TEST(MatchingCost, InMemoryStaysWithinTheAllowanceAsTheQueueDrains) {
  constexpr size_t kDeep = 10 * kDepth;
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  // Taken messages are kept, so that only the indexes change the heap.
  std::vector<std::unique_ptr<Message>> taken;
  taken.reserve(kDeep);
  const Masks masks = of_used_bits(15);
  Messages messages;
  fill(messages, kDeep);
  const size_t unindexed = heap_bytes();
  size_t most = 0;
  for (size_t left = kDeep; left-- > kDeep / 10;) {
    messages.find({.tag = left, .ignore = masks(left)});
    taken.push_back(messages.take(*messages.find({.tag = left})));
    most = std::max(most, (std::max(heap_bytes(), unindexed) - unindexed) / left);
  }
  if (most == 0) GTEST_SKIP() << "this needs the C library's allocator";
  EXPECT_LE(most, Messages::kIndexBytesPerMessage + 4) << "the few bytes are the allocator's rounding";
}

using Receives = PostedReceives<Posted, std::unique_ptr<Posted>>;

TEST(MatchingCost, OwesNothingToMasksOfEarlierReceives) {
  constexpr uint64_t kMasks = 100;
  Receives receives;
  receives.push(std::make_unique<Posted>(Selector{.tag = kMasks + 1}));
  for (uint64_t n = 1; n < kMasks; ++n)
    receives.push(std::make_unique<Posted>(Selector{.tag = n, .ignore = n << 40}));
  EXPECT_EQ(receives.find(kSender, 0), nullptr);
  EXPECT_EQ(receives.shapes(), kMasks);
  for (uint64_t n = 1; n < kMasks; ++n) receives.take(*receives.find(kSender, n));
  EXPECT_EQ(receives.find(kSender, 0), nullptr);
  EXPECT_EQ(receives.shapes(), 1);
}

// Steps for each receive that is found by its source, taken and posted again, as deaths and cancels do it.
double steps_to_find_by_attribute(size_t depth) {
  const auto source_of = [](const Posted& receive) { return ++steps, receive.selector.source; };
  Receives receives;
  for (PeerId source = 1; source <= depth; ++source)
    receives.push(std::make_unique<Posted>(Selector{source}));
  steps = 0;
  for (size_t n = 0; n < 2 * depth; ++n) {
    const PeerId source = depth - n % (depth / 2);
    receives.take(*receives.find_by(Attribute::kSource, source, source_of));
    EXPECT_EQ(receives.find_by(Attribute::kSource, source, source_of), nullptr);
    receives.push(std::make_unique<Posted>(Selector{source}));
  }
  return static_cast<double>(steps) / static_cast<double>(2 * depth);
}

TEST(MatchingCost, OfFindingByAttributeDoesNotGrowWithTheDepth) {
  EXPECT_LE(steps_to_find_by_attribute(10 * kDepth), 2 * steps_to_find_by_attribute(kDepth));
}

}  // namespace
}  // namespace weft::matching_cost_test
