#pragma once

#include <vector>

#include "transport/verbs/packet_pool.h"

namespace weft::verbs {

// The receives of one queue pair, or of all that share a queue. It keeps at least as many packets in
// circulation as have been promised to peers. A receive's work request id is its Packet's address.
class ReceiveQueue {
 public:
  // A queue for one queue pair, which attach() names.
  explicit ReceiveQueue(PacketPool& pool) : pool_(pool) {}
  // A shared queue of `capacity` receives, `lendable` of which go to whichever peers are busy.
  ReceiveQueue(PacketPool& pool, const Device& device, uint32_t capacity, uint32_t lendable);

  [[nodiscard]] ibv_srq* shared() const { return shared_.get(); }
  void attach(ibv_qp* pair) { pair_ = pair; }

  // Backs `count` more credits with posted receives.
  void promise(uint32_t count);
  void withdraw(uint32_t count) { promised_ -= count; }
  // Promises up to `wanted` receives from the lendable ones, and returns how many.
  uint32_t borrow(uint32_t wanted) noexcept;
  void repay(uint32_t count) {
    withdraw(count);
    lendable_ += count;
  }

  // `packet` has been read; the next flush() posts it again.
  void recycle(Packet& packet) { unposted_.push_back(packet); }
  void flush();

 private:
  PacketPool& pool_;
  List<Packet> unposted_;
  std::vector<PacketPool::Pointer> packets_;
  Owned<ibv_srq> shared_;
  ibv_qp* pair_ = nullptr;
  uint32_t promised_ = 0;
  uint32_t lendable_ = 0;
};

}  // namespace weft::verbs
