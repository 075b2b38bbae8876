#include "transport/shm/bulk_copier.h"

#include <atomic>
#include <chrono>
#include <functional>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace weft::shm {
namespace {

// A plain copy, where the processor has no such stores.
void copy_past_caches(std::byte* to, Bytes from) {
  size_t done = 0;
#ifdef __x86_64__
  constexpr size_t kVectorsPerLine = 4;
  while (from.size() - done >= kVectorsPerLine * sizeof(__m128i)) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kVectorsPerLine; ++i, done += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from.data() + done)));
    }
  }
  // A release does not order these stores.
  _mm_sfence();
#endif
  copy_bytes(to + done, from.subspan(done));
}

// The time by when every store so far has been made.
auto time_when_stored() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return std::chrono::steady_clock::now();
}

}  // namespace

void BulkCopier::copy_by_choice(std::byte* to, Bytes from) noexcept {
  // A trial would time only the page faults, and its verdict would stand for hundreds of copies.
  if (std::greater<>()(to + from.size(), touched_until_)) {
    touched_until_ = to + from.size();
    return copy_bytes(to, from);
  }
  const Choosers::Turn turn = choosers_.turn_for(from.size());
  const bool bypass = turn.picks_alternative();
  const auto copy = [&] { bypass ? copy_past_caches(to, from) : copy_bytes(to, from); };
  if (!turn.is_timed()) {
    copy();
    return turn.pass();
  }
  const auto start = time_when_stored();
  copy();
  // The writer's time stands for the reader's too: a distant cache is no quicker to read from than memory.
  turn.report(time_when_stored() - start);
}

}  // namespace weft::shm
