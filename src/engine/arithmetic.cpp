// Every operation is made atomic in the same way: take a snapshot of a block of the target, run the kernel
// over a private copy, where it can use vector instructions, and publish what changed.
#include "engine/arithmetic.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <thread>

#include "base/bytes.h"
#include "engine/kernels.h"

namespace weft::arithmetic {
namespace {

constexpr size_t kBlock = 256;
static_assert(kLargestElement <= kBlock);

// The part of an operation that remains to be done.
struct Work {
  Kernel kernel;
  size_t element;
  std::byte* target;
  const std::byte* operand;
  const std::byte* compare;
  std::byte* previous;
  size_t bytes;

  [[nodiscard]] uintptr_t address() const { return reinterpret_cast<uintptr_t>(target); }

  // `copy` holds `size` bytes of the target, from `offset` on.
  void compute(void* copy, size_t offset, size_t size) const {
    const auto at = [offset](const std::byte* array) { return array == nullptr ? nullptr : array + offset; };
    kernel(static_cast<std::byte*>(copy), at(operand), at(compare), size >> std::countr_zero(element));
  }

  void advance(Bytes old_values) {
    const size_t size = old_values.size();
    if (previous != nullptr) {
      copy_bytes(previous, old_values);
      previous += size;
    }
    if (operand != nullptr) operand += size;
    if (compare != nullptr) compare += size;
    target += size;
    bytes -= size;
  }
};

// Updates `count` aligned words, each holding whole elements. A word that would not change needs no store:
// the operation took effect when it was loaded.
template <class Word>
void update_words(Work& work, size_t count) {
  std::array<Word, kBlock / sizeof(uint64_t)> before;
  decltype(before) after;
  const auto shared = [&](size_t i) { return std::atomic_ref(reinterpret_cast<Word*>(work.target)[i]); };

  for (size_t i = 0; i < count; ++i) after[i] = before[i] = shared(i).load();
  work.compute(after.data(), 0, count * sizeof(Word));
  for (size_t i = 0; i < count; ++i) {
    while (after[i] != before[i] && !shared(i).compare_exchange_strong(before[i], after[i])) {
      after[i] = before[i];
      work.compute(&after[i], i * sizeof(Word), sizeof(Word));
    }
  }
  work.advance(bytes_at(before.data(), count * sizeof(Word)));
}

// One locked instruction serves all the elements in 8 bytes. The ragged ends go one element at a time.
void update_lock_free(Work& work) {
  if (work.address() % sizeof(uint64_t) == 0 && work.bytes >= sizeof(uint64_t)) {
    update_words<uint64_t>(work, std::min(work.bytes, kBlock) / sizeof(uint64_t));
  } else if (work.element == sizeof(uint32_t)) {
    update_words<uint32_t>(work, 1);
  } else if (work.element == sizeof(uint16_t)) {
    update_words<uint16_t>(work, 1);
  } else {
    update_words<uint8_t>(work, 1);
  }
}

// Not a mutex, because a forked child must be able to release one that another thread held.
class alignas(64) Stripe {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

Stripe& stripe_for(uintptr_t address) {
  static constinit std::array<Stripe, 61> stripes;
  [[maybe_unused]] static const int kReleasedAfterFork = pthread_atfork(nullptr, nullptr, [] {
    for (Stripe& stripe : stripes) stripe.unlock();
  });
  return stripes[address / kBlock % stripes.size()];
}

// An element belongs to the stripe of the block in which it starts, whatever array it is part of.
void update_under_lock(Work& work) {
  const size_t size = std::min(work.bytes, round_up(kBlock - work.address() % kBlock, work.element));
  std::array<std::byte, kBlock> before;
  decltype(before) after;
  {
    const std::lock_guard guard(stripe_for(work.address()));
    std::memcpy(before.data(), work.target, size);
    std::memcpy(after.data(), before.data(), size);
    work.compute(after.data(), 0, size);
    for (size_t at = 0; at < size; at += work.element) {
      if (std::memcmp(&after[at], &before[at], work.element) == 0) continue;
      copy_bytes(work.target + at, {&after[at], work.element});
    }
  }
  work.advance({before.data(), size});
}

}  // namespace

void apply(uint32_t op, uint32_t datatype, std::byte* target, const std::byte* operand,
           const std::byte* compare, std::byte* previous, size_t count) {
  const size_t element = element_size(datatype);
  Work work{find_kernel(op, datatype), element, target, operand, compare, previous, count * element};
  if (element <= sizeof(uint64_t) && (work.address() & (element - 1)) == 0) {
    while (work.bytes != 0) update_lock_free(work);
  } else {
    while (work.bytes != 0) update_under_lock(work);
  }
}

void reduce(uint32_t op, uint32_t datatype, std::byte* into, const std::byte* from, size_t count) {
  find_kernel(op, datatype)(into, from, nullptr, count);
}

}  // namespace weft::arithmetic
