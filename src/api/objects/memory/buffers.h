// Turns the vectors that programs pass into buffers.
#pragma once

#include <rdma/fi_atomic.h>
#include <span>
#include "api/objects/object.h"
#include "engine/memory/buffer.h"

namespace weft {

// `descs` may be null. Throws if the vector is too long.
inline Buffer buffer_of(const iovec* pieces, void* const* descs, size_t count) {
  if (count != 0) required(pieces, "the vector");
  Buffer buffer;
  for (size_t i = 0; i < count; ++i)
    buffer.append(pieces[i].iov_base, pieces[i].iov_len, MemoryDescriptor::from_api(descs, i));
  return buffer;
}

// Unlike a region, the buffer of a transfer cannot start at null.
inline Buffer local_buffer_of(const iovec* pieces, void* const* descs, size_t count) {
  const Buffer buffer = buffer_of(pieces, descs, count);
  for (const iovec& piece : std::span(pieces, count)) {
    if (piece.iov_base == nullptr && piece.iov_len != 0)
      fail(FI_EINVAL, "a buffer of {} bytes is null", piece.iov_len);
  }
  return buffer;
}

// A vector of an atomic or collective operation, counted in elements.
struct Elements {
  const fi_ioc* pieces = nullptr;
  void** descs = nullptr;
  size_t count = 0;
};
inline size_t bytes_in(size_t elements, size_t element_size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(elements, element_size, &bytes) || bytes > limits::kMessageSize)
    fail(FI_EMSGSIZE, "{} elements are too many for one operation", elements);
  return bytes;
}

inline Buffer buffer_of(Elements vector, size_t element_size) {
  if (vector.count != 0) required(vector.pieces, "the vector");
  Buffer buffer;
  for (size_t i = 0; i < vector.count; ++i) {
    const fi_ioc& piece = vector.pieces[i];
    if (piece.addr == nullptr && piece.count != 0)
      fail(FI_EINVAL, "a buffer of {} elements is null", piece.count);
    buffer.append(piece.addr, bytes_in(piece.count, element_size),
                  MemoryDescriptor::from_api(vector.descs, i));
  }
  return buffer;
}

}  // namespace weft
