#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "base/bytes.h"

namespace weft {

// After its preamble, if it has one, a stream is a series of these, each followed by its header and its
// payload.
struct FramePrefix {
  uint32_t header_size;
  uint32_t payload_size;
};

inline size_t size_in_stream(Bytes header, Bytes payload) {
  return sizeof(FramePrefix) + header.size() + payload.size();
}

// Frames in the form that they have in a stream. They never move, so the one copy can serve both a link that
// gathers them for a write and a session that may have to send them again.
class FrameBlock : public boost::intrusive_ref_counter<FrameBlock, boost::thread_unsafe_counter> {
 public:
  using Pointer = boost::intrusive_ptr<FrameBlock>;

  explicit FrameBlock(size_t capacity) : storage_(allocate_bytes(capacity)), capacity_(capacity) {}

  [[nodiscard]] size_t capacity() const { return capacity_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t room() const { return capacity_ - size_; }
  [[nodiscard]] Bytes bytes() const { return {storage_.get(), size_}; }

  // The frame must fit.
  [[gnu::always_inline]] void append(Bytes header, Bytes payload) {
    const FramePrefix prefix{static_cast<uint32_t>(header.size()), static_cast<uint32_t>(payload.size())};
    std::byte* const place = storage_.get() + size_;
    size_ += size_in_stream(header, payload);
    std::memcpy(place, &prefix, sizeof prefix);
    copy_header(place + sizeof prefix, header);
    copy_bytes(place + sizeof prefix + header.size(), payload);
  }
  // Only for its sole owner.
  void clear() { size_ = 0; }

 private:
  HeapBytes storage_;
  size_t capacity_;
  size_t size_ = 0;
};

}  // namespace weft
