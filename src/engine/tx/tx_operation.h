// An operation on its way from the initiator, and the context that it was posted to.
#pragma once

#include "base/event/post_time.h"
#include "base/pool.h"
#include "engine/completion/completion_sinks.h"
#include "engine/rx/rendezvous.h"
#include "engine/transfer/chunk_sender.h"

namespace weft {

struct TxContext;

struct TxOperation : Listed<> {
  enum class Kind : uint8_t { kSend, kWrite, kRead, kAtomic, kFetchingAtomic };
  enum class Phase : uint8_t { kQueued, kAnnounced, kStreaming, kSent };

  TxOperation(TxContext& tx, Kind kind, const OpContext& op_context, uint32_t completion_flags) noexcept
      : tx(tx), op_context(op_context), completion_flags(completion_flags), kind(kind) {}

  template <class Header>
  void append_header(const Header& part) {
    copy_words(header.data() + header_size, &part, sizeof part);
    header_size += sizeof part;
  }
  [[nodiscard]] wire::BaseHeader base() const { return load<wire::BaseHeader>(header.data()); }
  void set_lead(const wire::BaseHeader& base) { std::memcpy(header.data(), &base, sizeof base); }

  // Replaces the source with a contiguous copy of it, followed by `suffix`.
  void copy_source(const Buffer& suffix = {}) {
    const size_t size = source.size() + suffix.size();
    if (size > small_copy.size()) copy = allocate_bytes(size);
    std::byte* const bytes = copy ? copy.get() : small_copy.data();
    source.read({bytes, source.size()});
    suffix.read({bytes + source.size(), suffix.size()});
    source = Buffer(bytes, size);
    owns_source = true;
  }

  // Whether `next` differs from this write or atomic only in what a wire::Repeat can say.
  template <class Request>
  [[nodiscard, gnu::always_inline]] bool is_like(const wire::WithSegment<Request>& next) const {
    const auto same = [&](const auto& field) __attribute__((always_inline)) {
      const auto* const theirs = reinterpret_cast<const std::byte*>(&field);
      return load<uint64_t>(&header[theirs - bytes_of(next).data()]) == load<uint64_t>(theirs);
    };
    if (header_size != sizeof next || next.request.data > UINT32_MAX) [[unlikely]]
      return false;
    if constexpr (std::is_same_v<Request, wire::Atomic>) {
      static_assert(offsetof(Request, form) + sizeof(uint64_t) == sizeof(Request),
                    "one word says what to compute");
      if (!same(next.request.form)) [[unlikely]]
        return false;
    }
    return same(next.request.base) && same(next.segment.key) && same(next.segment.size);
  }

  [[nodiscard]] bool has_result() const { return kind == Kind::kRead || kind == Kind::kFetchingAtomic; }
  [[nodiscard]] Counted counted() const {
    return kind == Kind::kSend ? kMessages : has_result() ? kReads : kWrites;
  }
  [[nodiscard]] size_t size() const { return has_result() ? result.size() : source.size(); }

  inline void succeed() const noexcept;
  inline void fail(const Failure& cause) const noexcept;

  TxContext& tx;
  OpContext op_context;
  uint32_t completion_flags;
  PostTime post_time;
  Kind kind;
  Phase phase = Phase::kQueued;
  // Whether it completes on the target's word, and not when the link has taken it.
  bool wants_answer = true;
  bool owns_source = false;
  // Its context closed after it was announced. The source is the program's again, and only its size counts.
  bool withdrawn = false;
  uint8_t header_size = 0;
  // How many more injects of the same shape it stands for. Each has an answer of its own.
  uint16_t repeats = 0;
  HeapBytes copy;
  // Only an operation with a result has a landing, and only one of several frames a stream.
  std::optional<ChunkReceiver> landing;
  std::optional<ChunkSender> stream;
  Buffer source;
  Buffer result;
  std::array<std::byte, kMaxHeader> header;
  std::array<std::byte, kTinyCopy> small_copy;
};

// A transmit context.
struct TxContext {
  TxContext(const Log& log, size_t depth) : sinks(log), depth(depth) {}

  [[nodiscard]] size_t room() const { return depth - std::min(depth, operations.taken()); }

  // Null if the queue is full.
  [[gnu::always_inline]] Pooled<TxOperation> begin(TxOperation::Kind kind, const OpContext& op_context,
                                                   uint32_t completion_flags) {
    if (operations.taken() >= depth && (op_context.flags & kUnbounded) == 0) return nullptr;
    sinks.reserve(operations.taken() + 1);
    return operations.make(*this, kind, op_context, completion_flags);
  }

  CompletionSinks sinks;
  size_t depth;
  Pool<TxOperation> operations;
};

inline void TxOperation::succeed() const noexcept {
  tx.sinks.succeed(op_context, counted(), {{op_context.context, completion_flags, size()}}, size());
}

inline void TxOperation::fail(const Failure& cause) const noexcept {
  tx.sinks.fail(op_context, counted(),
                {.completion = {{op_context.context, completion_flags}}, .cause = cause});
}

}  // namespace weft
