#pragma once

#include <rdma/fi_errno.h>

#include <algorithm>
#include <utility>

#include "transport/verbs/wire.h"

namespace weft::verbs {

// Flow control for one link. A credit is the right to send one packet and stands for a receive that the
// other side has posted, so no packet ever meets an empty queue.
//
// Credits come back on packets, which themselves cost a credit. The last one is therefore spent only on a
// packet that grants some, and the two sides can never both be left with none.
class Credits {
 public:
  // With fewer, two sides would keep answering each other's empty packets.
  static constexpr uint32_t kSmallestWindow = 4;
  static constexpr uint32_t kLargestWindow = 32;

  // `window` receives are posted for the peer, of which `own` are its to keep.
  Credits(uint32_t window, uint32_t own) : window_(window), peers_own_(own), peer_holds_(window) {}

  [[nodiscard]] Hello hello() const { return {.credits = window_, .own_credits = peers_own_}; }
  void on_hello(const Hello& hello) {
    if (hello.own_credits < kSmallestWindow || hello.own_credits > hello.credits ||
        hello.credits > kLargestWindow) {
      fail(FI_EPROTO, "the peer offers a window of {} to {} packets", hello.own_credits, hello.credits);
    }
    held_ = hello.credits;
    own_ = hello.own_credits;
  }

  [[nodiscard]] bool may_send() const { return held_ > 1 || (held_ == 1 && to_grant_ != 0); }
  // Whether a packet should go out even if there is no frame for it.
  [[nodiscard]] bool update_due() const { return held_ != 0 && (2 * to_grant_ >= window_ || repaying_); }
  // Pays for a packet that has `behind` more waiting, and returns its header.
  PacketHeader spend(size_t behind) {
    --held_;
    const uint32_t repaid = std::exchange(repaying_, false) && held_ > own_ ? held_ - own_ : 0;
    held_ -= repaid;
    peer_holds_ += to_grant_;
    return {.granted = static_cast<uint16_t>(std::exchange(to_grant_, 0)),
            .repaid = static_cast<uint16_t>(repaid),
            .starved = behind != 0 && held_ <= 1};
  }
  // Lets the next packet give back what was lent to us.
  void repay_loan() { repaying_ = held_ > own_ + 1; }

  void on_packet(const PacketHeader& header) {
    if (1U + header.repaid > peer_holds_ || header.repaid > loan() ||
        held_ + header.granted > kLargestWindow) {
      fail(FI_EPROTO, "the peer broke the rules of flow control");
    }
    peer_holds_ -= 1U + header.repaid;
    window_ -= header.repaid;
    held_ += header.granted;
  }
  // The receives of `count` packets have been posted again.
  void on_reposted(uint32_t count) { to_grant_ += count; }

  [[nodiscard]] uint32_t window() const { return window_; }
  [[nodiscard]] uint32_t loan() const { return window_ - peers_own_; }
  // How many more receives a starved peer should get.
  [[nodiscard]] uint32_t wanted_loan() const { return std::min(window_, kLargestWindow - window_); }
  void lend(uint32_t count) {
    window_ += count;
    to_grant_ += count;
  }

 private:
  // Receiving.
  uint32_t window_;
  uint32_t peers_own_;
  uint32_t peer_holds_;
  uint32_t to_grant_ = 0;
  // Sending.
  uint32_t held_ = 0;
  uint32_t own_ = 0;
  bool repaying_ = false;
};

}  // namespace weft::verbs
