#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>

namespace weft {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

// Heap bytes that nothing has cleared.
using HeapBytes = std::unique_ptr<std::byte[]>;  // NOLINT(*-avoid-c-arrays)
inline HeapBytes allocate_bytes(size_t size) { return HeapBytes(new std::byte[size]); }

inline Bytes bytes_at(const void* data, size_t size) { return {static_cast<const std::byte*>(data), size}; }

template <class T>
requires std::is_trivially_copyable_v<T> Bytes bytes_of(const T& value) {
  return bytes_at(&value, sizeof value);
}

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Whether the `size` bytes at `address` all lie in the `room` bytes at `base`. No sum can overflow.
[[gnu::always_inline]] constexpr bool lies_within(uint64_t address, uint64_t size, uint64_t base,
                                                  uint64_t room) {
  return address >= base && address - base <= room && size <= room - (address - base);
}

constexpr size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

// For data that was stored a word at a time just now. A wider load could not be served from those stores,
// and would wait until they, and every store before them, had reached the cache.
[[gnu::always_inline]] inline void copy_words(void* to, const void* from, size_t size) {
#pragma GCC unroll 6
  for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
    auto word = load<uint64_t>(static_cast<const std::byte*>(from) + offset);
    asm("" : "+r"(word));  // keeps the compiler from merging the loads
    std::memcpy(static_cast<std::byte*>(to) + offset, &word, sizeof word);
  }
}

[[gnu::always_inline]] inline void copy_header(std::byte* to, Bytes header) {
  if (header.size() == 16) [[likely]]
    return copy_words(to, header.data(), 16);
#pragma GCC unroll 1
  for (size_t offset = 0; offset < header.size(); offset += 8)
    copy_words(to + offset, header.data() + offset, 8);
}

template <size_t kWidth>
[[gnu::always_inline]] inline void copy_both_ends(std::byte* to, Bytes from) {
  std::memcpy(to, from.data(), kWidth);
  std::memcpy(to + from.size() - kWidth, from.data() + from.size() - kWidth, kWidth);
}

// The most that copy_bytes() moves without a call.
inline constexpr size_t kTinyCopy = 32;

// memcpy that accepts a null pointer with no bytes, and that makes no call for the sizes of headers and
// small messages.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, Bytes from) {
  const size_t size = from.size();
  if (size - 8 <= 8) [[likely]] {
    copy_both_ends<8>(to, from);
  } else if (size > kTinyCopy) {
    std::memcpy(to, from.data(), size);
  } else if (size > 16) {
    copy_both_ends<16>(to, from);
  } else if (size >= 4) {
    copy_both_ends<4>(to, from);
  } else if (size > 0) {
    copy_both_ends<1>(to, from);
    to[size / 2] = from[size / 2];
  }
}

}  // namespace weft
