#pragma once

#include <array>

#include "base/log/log.h"
#include "engine/completion/completion_queue.h"
#include "engine/completion/counter.h"

namespace weft {

// What a counter is bound for: FI_SEND, FI_READ and FI_WRITE on the transmit side, and FI_RECV,
// FI_REMOTE_READ and FI_REMOTE_WRITE on the receive side.
enum Counted : uint8_t { kMessages, kReads, kWrites };

// The sinks that one side of an endpoint completes into.
struct CompletionSinks {
  explicit CompletionSinks(const Log& log) : log(log) {}

  // Makes sure, while a post can still be refused, that `operations` more can complete.
  [[gnu::always_inline]] void reserve(size_t operations) const {
    if (queue != nullptr) queue->make_room(operations);
  }

  // Whether the success of an operation with these flags goes into the queue.
  [[nodiscard, gnu::always_inline]] bool writes_entry(uint64_t flags) const {
    return (flags & kNoEntry) == 0 && (!selective || (flags & FI_COMPLETION) != 0);
  }

  // `size` is for counters of bytes.
  [[gnu::always_inline]] void succeed(const OpContext& op_context, Counted counted,
                                      const Completion& completion, size_t size) const noexcept {
    if (writes_entry(op_context.flags) && queue != nullptr) queue->push(completion);
    if (counters[counted] != nullptr && (op_context.flags & kUncounted) == 0)
      counters[counted]->on_success(nullptr, size);
    if (op_context.observer != nullptr) [[unlikely]] {
      if ((completion.entry.flags & FI_REMOTE_CQ_DATA) != 0)
        op_context.observer->on_data(op_context.context, completion.entry.data);
      op_context.observer->on_success(op_context.context, size);
    }
  }

  [[gnu::cold]] void fail(const OpContext& op_context, Counted counted,
                          const FailedCompletion& failure) const noexcept {
    const Failure& cause = failure.cause;
    // These are answers that programs ask for all the time.
    if (cause.code() != FI_ENOMSG && cause.code() != FI_ECANCELED && cause.code() != FI_EADDRNOTAVAIL) {
      log.warn(FI_LOG_EP_DATA, "an operation failed: {}", cause.what());
    }
    if ((op_context.flags & kNoErrorEntry) == 0 && queue != nullptr) queue->push(failure);
    if (counters[counted] != nullptr && (op_context.flags & kUncounted) == 0)
      counters[counted]->on_failure(nullptr, cause);
    if (op_context.observer != nullptr) op_context.observer->on_failure(op_context.context, cause);
  }

  CompletionQueue* queue = nullptr;
  bool selective = false;
  std::array<Counter*, 3> counters{};
  const Log& log;
};

}  // namespace weft
