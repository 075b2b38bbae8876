#pragma once

#include <deque>

#include "transport/verbs/credits.h"
#include "transport/verbs/packet_pool.h"

namespace weft::verbs {

// What a link has yet to hand to the device, and what the device has yet to finish. Frames that cannot
// leave at once share packets, so a small window still carries many small messages.
//
// Writes go ahead of waiting packets. They need no credit, so they end without the peer's program.
class SendQueue {
 public:
  struct Limits {
    uint32_t depth;
    uint32_t inline_size;
    uint32_t largest_message;
  };

  // Odd work request ids are ours: a Packet's address, which names a receive, is even.
  static bool owns(uint64_t request_id) { return (request_id & 1) != 0; }

  explicit SendQueue(PacketPool& pool) : pool_(pool) {}
  void attach(ibv_qp* pair, const Limits& limits) {
    pair_ = pair;
    limits_ = limits;
  }

  // False if there is no room.
  bool add_frame(Bytes header, Bytes payload);
  [[nodiscard]] bool has_room_for_write() const { return pushes_ < kMostWrites; }
  void add_write(Owned<ibv_mr> source, Window target);
  // A write of no bytes. The peer's device answers it, after everything posted before.
  void add_probe();

  // Hands the device all that `credits` and its queue allow, in one call.
  void post(Credits& credits);
  // The request with this id is complete, and so are those before it.
  void complete(uint64_t request_id);

  [[nodiscard]] bool has_waiting() const { return waiting_count_ != 0 || !writes_.empty(); }
  // Whether it lacks a packet while other links hold them all, so that none of its own events will help.
  [[nodiscard]] bool stalled() const { return lacks_packet_ && waiting_count_ == 0 && in_flight_.empty(); }
  [[nodiscard]] bool pushing() const { return pushes_ != 0; }
  [[nodiscard]] bool probing() const { return probes_ != 0; }
  [[nodiscard]] uint64_t posted() const { return posted_; }

 private:
  class Batch;

  static constexpr size_t kMostWaiting = 32;
  static constexpr size_t kMostWrites = 16;

  struct Write {
    Owned<ibv_mr> source;
    Window target;
    size_t offset = 0;
  };
  // What a posted request still needs: its packet, or else the source of the write that it ends.
  struct InFlight {
    uint64_t request;
    PacketPool::Pointer packet;
    Owned<ibv_mr> source;
  };

  bool open_packet(size_t spare);
  void post_write(Batch& batch);
  void post_packet(Batch& batch, Credits& credits);

  PacketPool& pool_;
  ibv_qp* pair_ = nullptr;
  Limits limits_{};

  OwningList<Packet, PacketPool::Pointer> waiting_;
  Packet* last_waiting_ = nullptr;
  size_t waiting_count_ = 0;
  bool lacks_packet_ = false;
  std::deque<Write> writes_;
  // Writes with and without bytes that have not completed.
  size_t pushes_ = 0;
  size_t probes_ = 0;
  std::deque<InFlight> in_flight_;

  // Requests are numbered from 1.
  uint64_t posted_ = 0;
  uint64_t signalled_ = 0;
  uint64_t completed_ = 0;
};

}  // namespace weft::verbs
