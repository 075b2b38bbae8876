// Buffers and test data, to prove that what was timed also arrived.
#pragma once

#include <rdma/fi_errno.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>

#include "base/failure.h"

namespace weft::tools {

struct FreePages {
  void operator()(std::byte* bytes) const { std::free(bytes); }
};

using Pages = std::unique_ptr<std::byte, FreePages>;

// Aligned and already touched, so that neither placement nor page faults colour a figure.
inline Pages allocate_pages(size_t size) {
  constexpr size_t kPage = 4096;
  Pages pages(static_cast<std::byte*>(std::aligned_alloc(kPage, (size / kPage + 1) * kPage)));
  if (!pages) fail(FI_ENOMEM, "no memory for a buffer of {} bytes", size);
  std::memset(pages.get(), 1, size);
  return pages;
}

// A part of a registered buffer.
struct Extent {
  size_t offset = 0;
  size_t size = 0;
};

// The period is a prime, so that a block moved by a power of two shows. No byte is zero.
inline std::byte payload_byte(size_t index, size_t seed) {
  return static_cast<std::byte>((index + seed) % 251 + 1);
}

inline void fill_payload(std::span<std::byte> bytes, size_t seed = 0) {
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = payload_byte(i, seed);
}

inline void verify_payload(std::span<const std::byte> bytes, size_t seed = 0) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] != payload_byte(i, seed)) fail(FI_EIO, "wrong data at byte {} of {}", i, bytes.size());
  }
}

}  // namespace weft::tools
