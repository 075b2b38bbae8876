#pragma once

#include <array>
#include <utility>

#include "transport/link.h"

namespace weft {

// A FrameParser's sink that hands short frames on several at a time, which the engine takes much faster than
// one by one. A `Sink` has place_for(), and on_frames() for the frames and the sum of their sizes.
template <class Sink>
class FrameBatch {
 public:
  explicit FrameBatch(Sink sink) : sink_(sink) {}

  std::byte* place_for(Bytes header, size_t size) {
    flush();
    return sink_.place_for(header, size);
  }

  void on_frame(Bytes header, Bytes payload) {
    new (frames() + count_++) Frame{header, payload};
    bytes_ += header.size() + payload.size();
    // Only a short frame is sure to stay in the parser's queue.
    if (count_ == kMostFrames || payload.size() > kGuaranteedPayload) flush();
  }

  // Must be called before the parser is given more bytes.
  void flush() {
    if (count_ != 0)
      sink_.on_frames(std::span<const Frame>(frames(), std::exchange(count_, 0)), std::exchange(bytes_, 0));
  }

 private:
  static constexpr size_t kMostFrames = 32;

  Frame* frames() { return reinterpret_cast<Frame*>(storage_.data()); }

  Sink sink_;
  size_t count_ = 0;
  size_t bytes_ = 0;
  alignas(Frame) std::array<std::byte, kMostFrames * sizeof(Frame)> storage_;
};

}  // namespace weft
