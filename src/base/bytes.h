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

constexpr size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

// memcpy that accepts a null pointer with no bytes, and that makes no call for the sizes of headers and
// small messages.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, Bytes from) {
  const size_t size = from.size();
  const auto both_ends = [&]<size_t kWidth>() {
    std::memcpy(to, from.data(), kWidth);
    std::memcpy(to + size - kWidth, from.data() + size - kWidth, kWidth);
  };
  if (size > 32) {
    std::memcpy(to, from.data(), size);
  } else if (size >= 16) {
    both_ends.operator()<16>();
  } else if (size >= 8) {
    both_ends.operator()<8>();
  } else if (size >= 4) {
    both_ends.operator()<4>();
  } else if (size > 0) {
    both_ends.operator()<1>();
    to[size / 2] = from[size / 2];
  }
}

}  // namespace weft
