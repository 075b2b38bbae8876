#include "transport/verbs/receive_queue.h"

#include <algorithm>
#include <cerrno>

#include "base/failure.h"

namespace weft::verbs {

ReceiveQueue::ReceiveQueue(PacketPool& pool, const Device& device, uint32_t capacity, uint32_t lendable)
    : pool_(pool), lendable_(lendable) {
  ibv_srq_init_attr attributes{.attr = {.max_wr = capacity, .max_sge = 1}};
  shared_ =
      own(library().ibv_create_srq_(device.domain(), &attributes), "cannot create a shared receive queue");
}

void ReceiveQueue::promise(uint32_t count) {
  while (packets_.size() < promised_ + count) recycle(*packets_.emplace_back(pool_.take()));
  flush();
  promised_ += count;
}

uint32_t ReceiveQueue::borrow(uint32_t wanted) noexcept {
  // Some is always left for the next peer.
  const uint32_t count = std::min(wanted, lendable_ / 4);
  try {
    if (count != 0) promise(count);
    lendable_ -= count;
    return count;
  } catch (const std::exception& failure) {
    kLog.warn(FI_LOG_EP_DATA, "{}; peers keep small windows", failure.what());
    lendable_ = 0;
    return 0;
  }
}

void ReceiveQueue::flush() {
  constexpr size_t kBatch = 32;
  while (!unposted_.empty()) {
    std::array<ibv_recv_wr, kBatch> requests;
    std::array<ibv_sge, kBatch> pieces;
    size_t count = 0;
    for (; count < kBatch && !unposted_.empty(); ++count, unposted_.pop_front()) {
      Packet& packet = unposted_.front();
      pieces[count] = {reinterpret_cast<uintptr_t>(packet.data), kPacketSize, packet.key};
      requests[count] = {reinterpret_cast<uintptr_t>(&packet), requests.data() + count + 1, &pieces[count],
                         1};
    }
    requests[count - 1].next = nullptr;
    ibv_recv_wr* refused = nullptr;
    const int error = shared_ ? ibv_post_srq_recv(shared_.get(), requests.data(), &refused)
                              : ibv_post_recv(pair_, requests.data(), &refused);
    if (error != 0) {
      errno = std::abs(error);
      fail_errno("cannot post an RDMA receive");
    }
  }
}

}  // namespace weft::verbs
