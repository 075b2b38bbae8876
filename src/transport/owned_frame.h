#pragma once

#include "base/bytes.h"

namespace weft {

// A copy of a frame that has to wait: for room on a link, or for a user to take it.
class OwnedFrame {
 public:
  OwnedFrame() = default;
  OwnedFrame(Bytes header, Bytes payload)
      : bytes_(allocate_bytes(header.size() + payload.size())),
        header_size_(header.size()),
        payload_size_(payload.size()) {
    copy_bytes(bytes_.get(), header);
    copy_bytes(bytes_.get() + header_size_, payload);
  }

  [[nodiscard]] Bytes header() const { return {bytes_.get(), header_size_}; }
  [[nodiscard]] Bytes payload() const { return {bytes_.get() + header_size_, payload_size_}; }
  [[nodiscard]] size_t size() const { return header_size_ + payload_size_; }

  // Offers it to a link, and returns whether that had room.
  bool send(auto& link) const { return link.send(header(), payload(), false); }

 private:
  HeapBytes bytes_;
  uint32_t header_size_ = 0;
  uint32_t payload_size_ = 0;
};

}  // namespace weft
