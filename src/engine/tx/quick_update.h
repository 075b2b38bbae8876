#pragma once

#include "engine/tx/tx_operation.h"

namespace weft {

// A write or a plain atomic of one segment and one small buffer, as the quick path takes it.
template <TxOperation::Kind kOperationKind>
struct QuickUpdate {
  static constexpr TxOperation::Kind kKind = kOperationKind;
  static constexpr bool kIsWrite = kKind == TxOperation::Kind::kWrite;
  static constexpr uint32_t kCompletionFlags = (kIsWrite ? FI_RMA : FI_ATOMIC) | FI_WRITE;

  [[nodiscard, gnu::always_inline]] auto header(uint8_t flags) const {
    if constexpr (kIsWrite) {
      return wire::write(flags, data, segment);
    } else {
      return wire::atomic(flags, data, what, segment);
    }
  }

  // Lets later injects be sent as repeats of `operation`.
  [[gnu::always_inline]] void record_in(TxOperation& operation) const {
    if constexpr (!kIsWrite) operation.request.what = what;
    operation.request.remote.push_back({0, segment.size, segment.key});
  }

  // Whether this differs from `last` only in what a wire::Repeat can say.
  [[nodiscard, gnu::always_inline]] bool repeats(const TxOperation& last) const {
    const Segments& remote = last.request.remote;
    return last.kind == kKind && remote.size() == 1 && remote[0].key == segment.key &&
           remote[0].size == segment.size && data <= UINT32_MAX &&
           (kIsWrite || std::bit_cast<uint64_t>(last.request.what) == std::bit_cast<uint64_t>(what));
  }

  wire::Segment segment;
  uint64_t data = 0;
  // For an atomic.
  wire::AtomicOp what{};
};

using QuickWrite = QuickUpdate<TxOperation::Kind::kWrite>;
using QuickAtomic = QuickUpdate<TxOperation::Kind::kAtomic>;

}  // namespace weft
