#pragma once

#include <array>

#include "transport/frame_block.h"
#include "transport/stream/byte_queue.h"

namespace weft::tcp {

// The bytes that a link has yet to write: first copies of its own, then a stretch of a session's block.
class SendBuffer {
 public:
  [[nodiscard]] bool empty() const { return own_.empty() && shared_.empty(); }
  [[nodiscard]] size_t size() const { return own_.size() + shared_.size(); }
  [[nodiscard]] std::array<Bytes, 2> pieces() const { return {own_.bytes(), shared_}; }

  // Whether a frame can follow in `block`, or with null as a copy. If not, unshare() or writing must come
  // first.
  [[nodiscard]] bool can_continue_in(const FrameBlock* block) const { return !block_ || block_ == block; }
  void unshare() {
    own_.reserve(shared_.size());
    own_.append(shared_);
    stop_sharing();
  }

  void reserve(size_t size) { own_.reserve(size); }
  // Into reserved room.
  void append(Bytes bytes) { own_.append(bytes); }
  // Appends the last `size` bytes of `block`, without copying them.
  void share(FrameBlock& block, size_t size) {
    if (!block_) block_ = &block;
    shared_ = block.bytes().last(shared_.size() + size);
  }

  void consume(size_t size) {
    const size_t own = std::min(size, own_.size());
    own_.consume(own);
    shared_ = shared_.subspan(size - own);
    if (shared_.empty()) stop_sharing();
  }
  void release_if_empty() { own_.release_if_empty(); }

 private:
  void stop_sharing() {
    shared_ = {};
    block_.reset();
  }

  ByteQueue own_;
  Bytes shared_;
  // Null while nothing is shared.
  FrameBlock::Pointer block_;
};

}  // namespace weft::tcp
