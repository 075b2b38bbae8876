#pragma once

#include <vector>

#include "dice.h"
#include "engine/memory/buffer.h"
#include "unit/inverted_memory.h"

namespace weft::simulation {

inline constexpr size_t kLargestMessage = 600'000;

// The bytes that operation `id` carries.
inline Bytes content(uint64_t id, size_t size) {
  constexpr size_t kStarts = 65521;
  static const std::vector<std::byte> noise = [] {
    std::vector<std::byte> bytes(kLargestMessage + kStarts);
    Dice dice(0);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(dice.next());
    return bytes;
  }();
  return Bytes(noise).subspan(id * 97 % kStarts, size);
}

inline bool same(Bytes left, Bytes right) {
  return left.size() == right.size() &&
         (left.empty() || std::memcmp(left.data(), right.data(), left.size()) == 0);
}

// Now and then a kind whose bytes come out wrong if the engine touches them without its copier.
inline MemoryDescriptor some_kind_of_memory(Dice& dice) {
  return dice.one_in(16) ? InvertedMemory::descriptor() : MemoryDescriptor();
}

// A program's buffer: pieces with a guard after each. It is defaced before it is freed, so an engine that
// still reads it sends wrong bytes even where no sanitizer looks.
class Memory {
 public:
  Memory(size_t size, size_t pieces, Dice& dice) : storage_(size + pieces * kGuard, kBlank) {
    for (std::byte* at = storage_.data(); pieces-- > 0;) {
      const size_t length = pieces == 0 ? size : dice.up_to(size);
      buffer_.append(at, length, some_kind_of_memory(dice));
      guards_.push_back(at + length);
      at += length + kGuard;
      size -= length;
    }
  }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { explicit_bzero(storage_.data(), storage_.size()); }

  [[nodiscard]] const Buffer& buffer() const { return buffer_; }

  [[nodiscard]] bool holds(size_t offset, Bytes expected) const {
    if (offset + expected.size() > buffer_.size()) return false;
    HeapBytes staging;
    for (Bytes run; !expected.empty(); offset += run.size(), expected = expected.subspan(run.size())) {
      run = buffer_.view(offset, expected.size(), staging);
      if (!same(run, expected.first(run.size()))) return false;
    }
    return true;
  }

  [[nodiscard]] bool guards_intact() const {
    return std::all_of(guards_.begin(), guards_.end(), [](const std::byte* guard) {
      return std::count(guard, guard + kGuard, kBlank) == kGuard;
    });
  }

 private:
  static constexpr ptrdiff_t kGuard = 8;
  static constexpr std::byte kBlank{0xA5};

  std::vector<std::byte> storage_;
  std::vector<const std::byte*> guards_;
  Buffer buffer_;
};

}  // namespace weft::simulation
