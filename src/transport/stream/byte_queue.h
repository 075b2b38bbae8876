#pragma once

#include <algorithm>

#include "base/bytes.h"

namespace weft {

// Contiguous bytes that are appended at one end and consumed at the other.
class ByteQueue {
 public:
  [[nodiscard]] bool empty() const { return begin_ == end_; }
  [[nodiscard]] size_t size() const { return end_ - begin_; }
  [[nodiscard]] Bytes bytes() const { return {storage_.get() + begin_, size()}; }

  // Makes room for `size` more bytes. This alone moves or allocates.
  std::byte* reserve(size_t size) {
    if (capacity_ - end_ < size) make_room(size);
    return storage_.get() + end_;
  }
  void commit(size_t size) { end_ += size; }
  // Into reserved room.
  void append(Bytes bytes) {
    copy_bytes(storage_.get() + end_, bytes);
    end_ += bytes.size();
  }
  // The consumed bytes stay readable until the next reserve().
  void consume(size_t size) {
    begin_ += size;
    if (empty()) begin_ = end_ = 0;
  }

  // A quiet link holds no buffer.
  void release_if_empty() {
    if (empty()) *this = {};
  }

 private:
  static constexpr size_t kGranule = 16384;
  // Less than any frame. A preamble may wait long for one, and should not hold a granule meanwhile.
  static constexpr size_t kOneWord = 8;

  [[gnu::noinline]] void make_room(size_t wanted) {
    const size_t kept = size();
    if (kept + wanted > capacity_) {
      const size_t capacity =
          kept + wanted <= kOneWord ? kOneWord : round_up(std::max(kept + wanted, 2 * kept), kGranule);
      HeapBytes larger = allocate_bytes(capacity);
      copy_bytes(larger.get(), bytes());
      storage_ = std::move(larger);
      capacity_ = capacity;
    } else {
      std::memmove(storage_.get(), storage_.get() + begin_, kept);
    }
    begin_ = 0;
    end_ = kept;
  }

  HeapBytes storage_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace weft
