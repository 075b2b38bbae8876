#pragma once

#include <rdma/fi_eq.h>

#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "base/event/waiter.h"
#include "base/failure.h"
#include "base/net/address.h"
#include "engine/wire/limits.h"

namespace weft {

struct Completion {
  // Every shorter format of the API is a prefix of this one.
  fi_cq_tagged_entry entry;
  fi_addr_t source = FI_ADDR_NOTAVAIL;
};

struct FailedCompletion {
  Completion completion;
  Failure cause;
  size_t overflow = 0;
  // For FI_SOURCE_ERR.
  std::optional<Address> sender;
};

// Successes and failures, in the order in which they happened. It grows rather than overruns.
class CompletionQueue {
 public:
  // `size` is what the program asked for.
  explicit CompletionQueue(size_t size = 0);

  // Called when posting, where running out of memory can still be refused.
  [[gnu::always_inline]] void make_room(size_t entries) {
    if (!has_room(entries)) [[unlikely]]
      grow(entries);
  }
  [[nodiscard]] size_t room() const { return capacity_ - (written_ - read_); }
  [[nodiscard]] bool has_room(size_t entries) const { return room() >= entries; }
  // Whether entries that only peers cause should wait.
  [[nodiscard]] bool crowded() const { return written_ - read_ >= crowded_at_; }
  // Whether so many pushes will neither allocate nor wake anyone.
  [[nodiscard]] bool takes_quietly(size_t entries) const { return has_room(entries) && waiters_.empty(); }
  // Field by field. A copy of the whole goes through the stack, in loads that are wider than its stores, and
  // those wait for every earlier store: after a send, for the ring's line to come from the peer's cache.
  [[gnu::always_inline]] void push_quietly(const Completion& completion) noexcept {
    auto& [entry, source] = ring_[written_++ & (capacity_ - 1)];
    entry.op_context = completion.entry.op_context;
    entry.flags = completion.entry.flags;
    entry.len = completion.entry.len;
    entry.buf = completion.entry.buf;
    entry.data = completion.entry.data;
    entry.tag = completion.entry.tag;
    source = completion.source;
  }

  [[gnu::always_inline]] void push(const Completion& completion) noexcept {
    if (written_ - read_ == capacity_ && !try_to_grow()) [[unlikely]]
      return;
    push_quietly(completion);
    waiters_.wake_all();
  }
  void push(const FailedCompletion& failure) noexcept;

  // Successes that precede the first failure.
  [[nodiscard]] size_t readable() const { return std::min(written_, first_failure_at_) - read_; }
  Completion& peek(size_t index) { return ring_[(read_ + index) & (capacity_ - 1)]; }
  // Passes the next `count` readable successes to `take`.
  template <class Take>
  [[gnu::always_inline]] void pop(size_t count, Take take) {
    const Completion* const ring = ring_.get();
    const uint64_t mask = capacity_ - 1;
    const uint64_t first = std::exchange(read_, read_ + count);
    for (size_t i = 0; i < count; ++i) take(ring[(first + i) & mask]);
  }

  [[nodiscard]] bool has_failure() const { return first_failure_at_ != UINT64_MAX || overrun_; }
  FailedCompletion pop_failure();

  [[nodiscard]] bool empty() const { return written_ == read_ && !has_failure(); }
  Waiters<OnSubject>& waiters() { return waiters_; }

 private:
  using Ring = std::unique_ptr<Completion[]>;  // NOLINT(*-avoid-c-arrays)

  void grow(size_t room);
  bool try_to_grow() noexcept;
  FailedCompletion take_terse_failure();
  void find_first_failure();

  Ring ring_;
  uint64_t capacity_;
  uint64_t read_ = 0;
  uint64_t written_ = 0;
  uint64_t first_failure_at_ = UINT64_MAX;
  Waiters<OnSubject> waiters_;
  // Each with the number of successes that were written before it.
  std::list<std::pair<uint64_t, FailedCompletion>> failures_;
  uint64_t crowded_at_;
  bool overrun_ = false;
  // Failures that found no memory, and wait in the ring instead, in the place reserved for their success.
  uint32_t terse_failures_ = 0;
};

}  // namespace weft
