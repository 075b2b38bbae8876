#pragma once

#include <array>

#include "base/log/log.h"
#include "engine/av/address_table.h"
#include "engine/completion/completion_queue.h"
#include "engine/completion/counter.h"

namespace weft {

// What a counter is bound for: FI_SEND, FI_READ and FI_WRITE on the transmit side, and FI_RECV,
// FI_REMOTE_READ and FI_REMOTE_WRITE on the receive side.
enum Counted : uint8_t { kMessages, kReads, kWrites };

// The quick paths end an operation with at most one plain entry. These are the kinds that a context allows.
enum QuickPath : uint8_t {
  kQuickMessages = 1,
  // Writes and plain atomics.
  kQuickUpdates = 2,
  // The entry for a write's remote CQ data.
  kQuickRemoteData = 4,
};

// All that a program has bound to one context, and that decides how its operations are reported.
struct SinkBindings {
  // The eligibility mask. A feature that has more to do when an operation ends clears its bits here, and
  // only the general paths need to know of it.
  [[nodiscard]] uint8_t quick_paths() const {
    const bool plain_entries = queue != nullptr && sources == nullptr;
    return (plain_entries && counters[kMessages] == nullptr ? kQuickMessages : 0) |
           (counters[kWrites] == nullptr ? kQuickUpdates : 0) |
           (plain_entries && !remote_data_takes_receive ? kQuickRemoteData : 0);
  }

  [[nodiscard]] bool empty() const { return queue == nullptr && counters == decltype(counters){}; }

  CompletionQueue* queue = nullptr;
  // FI_SELECTIVE_COMPLETION.
  bool selective = false;
  // FI_SOURCE_ERR.
  bool unknown_source_fails = false;
  // FI_RX_CQ_DATA.
  bool remote_data_takes_receive = false;
  std::array<Counter*, 3> counters{};
  // Set for FI_SOURCE.
  const AddressTable* sources = nullptr;
  // What an error entry names if its operation has no context, as an inject has none.
  void* endpoint_context = nullptr;
};

// Reports the ends of one context's operations to its completion queue and counters.
class CompletionSinks {
 public:
  explicit CompletionSinks(const Log& log) : log_(log) {}

  [[nodiscard]] const SinkBindings& bound() const { return bound_; }
  [[nodiscard]] const Log& log() const { return log_; }
  // Lets `change` edit the bindings.
  template <class Change>
  void rebind(Change change) {
    change(bound_);
    quick_paths_ = bound_.quick_paths();
  }
  // The context is closing, and the program may close its queue and counters next.
  void unbind() noexcept {
    rebind([](SinkBindings& bound) {
      bound.queue = nullptr;
      bound.counters = {};
    });
  }

  [[nodiscard, gnu::always_inline]] bool allows(QuickPath path) const { return (quick_paths_ & path) != 0; }

  // Makes sure, while a post can still be refused, that `operations` more can complete.
  [[gnu::always_inline]] void reserve(size_t operations) const {
    if (bound_.queue != nullptr) bound_.queue->make_room(operations);
  }

  // Whether the success of an operation with these flags goes into the queue.
  [[nodiscard, gnu::always_inline]] bool writes_entry(uint64_t flags) const {
    return (flags & kNoEntry) == 0 && (!bound_.selective || (flags & FI_COMPLETION) != 0);
  }

  // `size` is for counters of bytes.
  [[gnu::always_inline]] void succeed(const OpContext& op_context, Counted counted,
                                      const Completion& completion, size_t size) const noexcept {
    if (writes_entry(op_context.flags) && bound_.queue != nullptr) bound_.queue->push(completion);
    if (Counter* counter = counter_for(op_context, counted)) counter->on_success(nullptr, size);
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
      log_.warn(FI_LOG_EP_DATA, "an operation failed: {}", cause.what());
    }
    if ((op_context.flags & kNoErrorEntry) == 0 && bound_.queue != nullptr) {
      FailedCompletion reported = failure;
      void*& context = reported.completion.entry.op_context;
      if (context == nullptr) context = bound_.endpoint_context;
      bound_.queue->push(reported);
    }
    if (Counter* counter = counter_for(op_context, counted)) counter->on_failure(nullptr, cause);
    if (op_context.observer != nullptr) op_context.observer->on_failure(op_context.context, cause);
  }

 private:
  [[nodiscard, gnu::always_inline]] Counter* counter_for(const OpContext& op_context, Counted counted) const {
    Counter* counter = bound_.counters[counted];
    return counter != nullptr && (op_context.flags & kUncounted) == 0 ? counter : nullptr;
  }

  SinkBindings bound_;
  uint8_t quick_paths_ = bound_.quick_paths();
  const Log& log_;
};

}  // namespace weft
