#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "base/bytes.h"

namespace weft::udp {

// A sliding part of a byte stream, addressed by stream offset. It is only as large as it has had to be.
class StreamRing {
 public:
  // Makes room for the offsets from `begin` to `end`, keeping what is stored from `begin` on.
  void cover(uint64_t begin, uint64_t end) {
    if (end - begin > capacity_) grow(begin, end);
  }

  void write(uint64_t offset, Bytes bytes) {
    if (bytes.empty()) return;  // there may be no storage yet
    const size_t at = offset & (capacity_ - 1);
    const size_t first = std::min(bytes.size(), capacity_ - at);
    copy_bytes(storage_.get() + at, bytes.first(first));
    copy_bytes(storage_.get(), bytes.subspan(first));
  }

  // The second piece is empty unless the bytes wrap around.
  [[nodiscard]] std::array<Bytes, 2> read(uint64_t offset, size_t size) const {
    const size_t at = offset & (capacity_ - 1);
    const size_t first = std::min(size, capacity_ - at);
    return {Bytes(storage_.get() + at, first), Bytes(storage_.get(), size - first)};
  }

 private:
  static constexpr size_t kSmallest = 4096;

  [[gnu::noinline]] void grow(uint64_t begin, uint64_t end) {
    StreamRing larger;
    larger.capacity_ = std::bit_ceil(std::max<size_t>(end - begin, kSmallest));
    larger.storage_ = allocate_bytes(larger.capacity_);
    if (capacity_ != 0) {
      const auto kept = read(begin, capacity_);
      larger.write(begin, kept[0]);
      larger.write(begin + kept[0].size(), kept[1]);
    }
    *this = std::move(larger);
  }

  HeapBytes storage_;
  size_t capacity_ = 0;
};

}  // namespace weft::udp
