#pragma once

#include "base/bytes.h"
#include "transport/link.h"

namespace weft {

// A copy of a frame for which the link had no room.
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

  bool send(Link& link) const {
    return link.send({bytes_.get(), header_size_}, {bytes_.get() + header_size_, payload_size_}, false);
  }
  [[nodiscard]] size_t size() const { return header_size_ + payload_size_; }

 private:
  HeapBytes bytes_;
  uint32_t header_size_ = 0;
  uint32_t payload_size_ = 0;
};

}  // namespace weft
