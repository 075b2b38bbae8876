#pragma once

#include <rdma/fi_errno.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/failure.h"
#include "engine/wire/limits.h"

namespace weft {

// The program's memory, in up to `kCapacity` pieces. Every byte that the engine moves to or from the
// program passes through here, so this is the one place that knows it is host memory.
template <size_t kCapacity>
class Scattered {
 public:
  Scattered() noexcept { pieces_[0] = {}; }
  Scattered(const void* data, size_t size) noexcept : size_(size), count_(1) {
    pieces_[0] = {const_cast<void*>(data), size};
  }
  Scattered(const Scattered& other) noexcept { *this = other; }
  Scattered& operator=(const Scattered& other) noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    size_ = other.size_;
    count_ = other.count_;
    pieces_[0] = {other.pieces_[0].iov_base, other.pieces_[0].iov_len};
    for (size_t i = 1; i < count_; ++i) pieces_[i] = other.pieces_[i];
    return *this;
  }

  void append(const void* data, size_t size) {
    if (count_ == kCapacity) fail(FI_EINVAL, "a vector has more than {} pieces", kCapacity);
    if (__builtin_add_overflow(size_, size, &size_)) fail(FI_EMSGSIZE, "the lengths of a vector overflow");
    pieces_[count_++] = {const_cast<void*>(data), size};
  }

  // Appends `size` bytes of `other`, from `offset` on.
  template <size_t kOther>
  void append(const Scattered<kOther>& other, size_t offset, size_t size) {
    other.visit(offset, size, [this](MutableBytes run) { append(run.data(), run.size()); });
  }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool contiguous() const { return count_ <= 1; }
  [[nodiscard]] void* data() const { return pieces_[0].iov_base; }
  [[nodiscard]] MutableBytes first_piece() const {
    return {static_cast<std::byte*>(data()), pieces_[0].iov_len};
  }

  // The longest contiguous run at `offset`, cut to `limit`. Empty past the end.
  [[nodiscard]] MutableBytes run(size_t offset, size_t limit) const {
    for (size_t i = 0; i < count_; offset -= pieces_[i++].iov_len) {
      if (offset >= pieces_[i].iov_len) continue;
      // A region may cover the whole address space, so its base may be null.
      const uintptr_t address = reinterpret_cast<uintptr_t>(pieces_[i].iov_base) + offset;
      return {reinterpret_cast<std::byte*>(address), std::min(limit, pieces_[i].iov_len - offset)};
    }
    return {};
  }

  // Calls `visitor` with each run of a range, as far as that lies inside.
  template <class Visitor>
  void visit(size_t offset, size_t size, Visitor visitor) const {
    for (MutableBytes part; size > 0 && !(part = run(offset, size)).empty();
         offset += part.size(), size -= part.size()) {
      visitor(part);
    }
  }

  // Drops what does not fit. Bytes that a link received in place are left as they are.
  [[gnu::always_inline]] void write(size_t offset, Bytes from) const {
    if (offset == 0 && count_ == 1 && from.size() <= kShort && from.size() <= size_) [[likely]] {
      return copy_bytes(static_cast<std::byte*>(pieces_[0].iov_base), from);
    }
    write_runs(offset, from);
  }

  void read(MutableBytes to) const {
    visit(0, to.size(), [&](MutableBytes part) {
      copy_bytes(to.data(), part);
      to = to.subspan(part.size());
    });
  }

 private:
  // No link receives so little in place.
  static constexpr size_t kShort = 4096;

  [[gnu::noinline]] void write_runs(size_t offset, Bytes from) const {
    visit(offset, from.size(), [&](MutableBytes part) {
      if (part.data() != from.data()) copy_bytes(part.data(), from.first(part.size()));
      from = from.subspan(part.size());
    });
  }

  size_t size_ = 0;
  size_t count_ = 0;
  std::array<iovec, kCapacity> pieces_;
};

using Buffer = Scattered<limits::kPieces>;
// What the segments of one remote access come to, each in a region of several pieces.
using TargetMemory = Scattered<limits::kPieces * limits::kPieces>;

}  // namespace weft
