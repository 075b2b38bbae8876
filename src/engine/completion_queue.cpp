#include "engine/completion_queue.h"

#include <bit>

namespace weft {
namespace {

constexpr size_t kFirstCapacity = 64;

}  // namespace

CompletionQueue::CompletionQueue() : ring_(new Completion[kFirstCapacity]), capacity_(kFirstCapacity) {}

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
  try {
    failures_.emplace_back(written_, failure);
    first_failure_at_ = failures_.front().first;
  } catch (const std::exception&) {
    overrun_ = true;
  }
  waiters_.wake_all();
}

FailedCompletion CompletionQueue::pop_failure() {
  if (failures_.empty()) {
    overrun_ = false;
    return {.completion = {}, .cause = {FI_EOVERRUN, "completions were lost because memory ran out"}};
  }
  FailedCompletion failure = failures_.front().second;
  failures_.pop_front();
  first_failure_at_ = failures_.empty() ? UINT64_MAX : failures_.front().first;
  return failure;
}

}  // namespace weft
