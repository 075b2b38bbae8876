// Every operation is made atomic in the same way: take a snapshot of a block of the target, run the kernel
// over a private copy, where it can use vector instructions, and publish what changed.
#include "engine/atomic/arithmetic.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <thread>

#include "base/bytes.h"
#include "base/os/process.h"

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

  // Inlined, it would know that the size is small, and become a string instruction that is slow to start.
  [[gnu::noinline]] void hand_back(Bytes old_values) {
    copy_bytes(previous, old_values);
    previous += old_values.size();
  }

  void advance(Bytes old_values) {
    const size_t size = old_values.size();
    if (previous != nullptr) hand_back(old_values);
    if (operand != nullptr) operand += size;
    if (compare != nullptr) compare += size;
    target += size;
    bytes -= size;
  }
};

template <class Word>
void snapshot(Word& shared, Word& copy, Word& second_copy) {
  copy = second_copy = std::atomic_ref(shared).load();
}

// As compare_exchange_strong().
template <class Word>
bool publish(Word& shared, Word& expected, Word desired) {
  return std::atomic_ref(shared).compare_exchange_strong(expected, desired);
}

#ifdef __x86_64__
// It costs the processor little more than one word.
struct alignas(16) TwoWords {
  uint64_t low;
  uint64_t high;
  bool operator==(const TwoWords&) const = default;
};
using WidestWord = TwoWords;

// No element spans the two, and an atomic load of both would need write access.
void snapshot(TwoWords& shared, TwoWords& copy, TwoWords& second_copy) {
  snapshot(shared.low, copy.low, second_copy.low);
  snapshot(shared.high, copy.high, second_copy.high);
}

bool publish(TwoWords& shared, TwoWords& expected, TwoWords desired) {
  bool published = false;
  auto [low, high] = expected;
  asm volatile("lock cmpxchg16b %1"
               : "=@ccz"(published), "+m"(shared), "+a"(low), "+d"(high)
               : "b"(desired.low), "c"(desired.high)
               : "memory");
  if (!published) expected = {low, high};
  return published;
}
#else
using WidestWord = uint64_t;
#endif

// Somebody else changed the word at `offset` since the snapshot, and `before` is what they left.
template <class Word>
[[gnu::cold]] void update_again(const Work& work, size_t offset, Word& before) {
  for (bool done = false; !done;) {
    Word after = before;
    work.compute(&after, offset, sizeof after);
    done = after == before || publish(*reinterpret_cast<Word*>(work.target + offset), before, after);
  }
}

// Updates `count` aligned words, each holding whole elements. A word that would not change needs no store:
// the operation took effect when it was loaded.
template <class Word>
[[gnu::always_inline]] inline void update_words(Work& work, size_t count) {
  std::array<Word, kBlock / sizeof(WidestWord)> before;
  decltype(before) after;
  Word* const shared = reinterpret_cast<Word*>(work.target);

  for (size_t i = 0; i < count; ++i) snapshot(shared[i], before[i], after[i]);
  work.compute(after.data(), 0, count * sizeof(Word));
  for (size_t i = 0; i < count; ++i) {
    if (after[i] != before[i] && !publish(shared[i], before[i], after[i]))
      update_again(work, i * sizeof(Word), before[i]);
  }
  work.advance(bytes_at(before.data(), count * sizeof(Word)));
}

// One locked instruction serves all the elements in a word. The ragged ends go in smaller pieces.
void update_lock_free(Work& work) {
  const auto fits = [&](size_t word) { return work.address() % word == 0 && work.bytes >= word; };
  if (fits(sizeof(WidestWord))) {
    update_words<WidestWord>(work, std::min(work.bytes, kBlock) / sizeof(WidestWord));
  } else if (fits(sizeof(uint64_t))) {
    update_words<uint64_t>(work, 1);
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

constinit std::array<Stripe, 61> stripes;

[[gnu::constructor]] void release_stripes_after_fork() {
  run_in_forked_children([] {
    for (Stripe& stripe : stripes) stripe.unlock();
  });
}

Stripe& stripe_for(uintptr_t address) { return stripes[address / kBlock % stripes.size()]; }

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
