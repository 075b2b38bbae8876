#pragma once

#include <algorithm>

#include "transport/udp/wire.h"

namespace weft::udp {

// How many bytes the path is believed to hold. It doubles each round trip until the first loss; from then
// on it grows by a datagram each round trip and loses three tenths in each round trip that has a loss.
class CongestionWindow {
 public:
  // `datagram` is the charge for a full one, and `ceiling` what the peer can receive.
  void start(size_t datagram, size_t ceiling) {
    datagram_ = datagram;
    ceiling_ = ceiling;
    resize(kInitialDatagrams * datagram);
  }

  [[nodiscard]] size_t size() const { return size_; }

  void on_arrival(uint64_t serial, size_t bytes) {
    if (serial <= recovery_end_ || size_ == ceiling_) return;
    resize(size_ + (recovery_end_ == 0 ? bytes : std::max<size_t>(1, datagram_ * bytes / size_)));
  }

  void on_loss(uint64_t serial, uint64_t latest_serial) {
    if (serial <= recovery_end_) return;
    recovery_end_ = latest_serial;
    resize(size_ * 7 / 10);
  }

 private:
  static constexpr size_t kInitialDatagrams = 32;
  static constexpr size_t kFewestDatagrams = 4;

  void resize(size_t size) { size_ = std::min(std::max(size, kFewestDatagrams * datagram_), ceiling_); }

  size_t size_ = 0;
  size_t datagram_ = 0;
  size_t ceiling_ = 0;
  // Datagrams up to this serial were sent before the last loss was known, so losing them does not shrink the
  // window again.
  uint64_t recovery_end_ = 0;
};

}  // namespace weft::udp
