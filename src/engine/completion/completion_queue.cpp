#include "engine/completion/completion_queue.h"

#include <bit>

namespace weft {
namespace {

constexpr size_t kFirstCapacity = 64;
// Marks a failure in the ring. In place of a source it has its overflow, above its code.
constexpr uint64_t kTerse = uint64_t{1} << 63;
constexpr int kCodeBits = 16;

}  // namespace

CompletionQueue::CompletionQueue(size_t size)
    : ring_(new Completion[kFirstCapacity]),
      capacity_(kFirstCapacity),
      crowded_at_(std::max(size, limits::kUnreadEntries)) {}

void CompletionQueue::grow(size_t room) {
  const size_t capacity = std::bit_ceil(written_ - read_ + room);
  Ring ring(new Completion[capacity]);
  for (uint64_t i = read_; i != written_; ++i) ring[i & (capacity - 1)] = ring_[i & (capacity_ - 1)];
  ring_ = std::move(ring);
  capacity_ = capacity;
}

bool CompletionQueue::try_to_grow() noexcept {
  try {
    grow(1);
    return true;
  } catch (const std::exception&) {
    overrun_ = true;
    return false;
  }
}

void CompletionQueue::push(const FailedCompletion& failure) noexcept {
  const uint64_t position = written_;
  try {
    failures_.emplace_back(position, failure);
  } catch (const std::exception&) {
    Completion terse{failure.completion.entry, failure.overflow << kCodeBits | failure.cause.code()};
    terse.entry.flags |= kTerse;
    push(terse);
    if (written_ == position) return waiters_.wake_all();
    ++terse_failures_;
  }
  first_failure_at_ = std::min(first_failure_at_, position);
  waiters_.wake_all();
}

FailedCompletion CompletionQueue::pop_failure() {
  if (first_failure_at_ == UINT64_MAX) {
    overrun_ = false;
    return {.completion = {}, .cause = {FI_EOVERRUN, "completions were lost because memory ran out"}};
  }
  const bool listed = !failures_.empty() && failures_.front().first == first_failure_at_;
  FailedCompletion failure = listed ? failures_.front().second : take_terse_failure();
  if (listed) failures_.pop_front();
  find_first_failure();
  return failure;
}

FailedCompletion CompletionQueue::take_terse_failure() {
  const uint64_t mask = capacity_ - 1;
  auto [entry, packed] = ring_[first_failure_at_ & mask];
  // The successes before it close the gap.
  for (uint64_t i = first_failure_at_; i != read_; --i) ring_[i & mask] = ring_[(i - 1) & mask];
  ++read_;
  --terse_failures_;
  entry.flags &= ~kTerse;
  return {.completion = {entry},
          .cause = {static_cast<int>(packed % (1 << kCodeBits)),
                    "the operation failed: there was no memory to record why"},
          .overflow = packed >> kCodeBits};
}

void CompletionQueue::find_first_failure() {
  first_failure_at_ = failures_.empty() ? UINT64_MAX : failures_.front().first;
  for (uint64_t i = read_; terse_failures_ != 0 && i < std::min(written_, first_failure_at_); ++i) {
    if ((ring_[i & (capacity_ - 1)].entry.flags & kTerse) != 0) first_failure_at_ = i;
  }
}

}  // namespace weft
