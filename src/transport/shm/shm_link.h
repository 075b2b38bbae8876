#pragma once

#include "transport/link.h"
#include "transport/redial.h"
#include "transport/shm/bulk_quota.h"
#include "transport/shm/local_socket.h"
#include "transport/shm/segment.h"

namespace weft::shm {

// A pair of rings, and a Unix socket whose bytes are a doorbell and whose end reports the peer's. The dialer
// passes the segment over the socket and starts writing at once. Busy links are polled; where there are many,
// the idle ones sleep.
//
// Sleeping. A side that stops polling sets bits in its `attention` word, fences, and looks at the ring
// once more. Its peer publishes, and then reads that word. If the word is not zero the peer fences and
// reads it again, so one of the two sees the other. A peer that read zero paid for no fence, and both
// may have missed each other; so the step from zero is followed by a second look a moment later, by when
// the store is long visible. kMaySleep keeps the word from returning to zero while sleeps are frequent.
class ShmLink final : public Link {
 public:
  // The dialing end. `first` is the first attempt to connect.
  ShmLink(Poller& poller, const Address& peer, ConnectAttempt first, Clock::duration grace);
  // The accepting end.
  ShmLink(Poller& poller, Descriptor socket);

  bool send(Bytes header, Bytes payload, bool more) override;
  void finish() override;
  // Only Weft hands over a segment, and it may be stopped for any time before it writes to it.
  [[nodiscard]] bool peer_identified() const override { return state_ == State::kOpen; }
  void dismiss(const Failure& cause) noexcept override;
  ShmLink* as_shm() override { return this; }
  std::unique_ptr<Exposure> expose(MutableBytes buffer) override;
  Push push(Window window, size_t offset, Bytes data) override;
  DirectReads* direct_reads() noexcept override;
  [[nodiscard]] bool peer_is_copying() const override;
  [[nodiscard]] uint64_t traffic() const override { return Link::traffic() + halves_read_; }

  // As send(), on a link that has taken a frame before, but without a call. After false, the caller
  // must use send(): no on_room() follows.
  [[gnu::always_inline]] bool send_tiny(Bytes header, Bytes payload) noexcept {
    if (payload.size() > kTinyCopy || !out_.write(header, payload)) return false;
    count_sent(header.size() + payload.size());
    tell_peer(kWantsRecords);
    return true;
  }

 private:
  enum class State { kConnecting, kHandingOver, kAwaitingSegment, kOpen };
  // Whether the user waits for on_room().
  enum class Blocked : uint8_t { kNo, kByRing, kByPeersHalf, kNoLonger };
  enum Attention : uint32_t { kMaySleep = 1, kWantsRecords = 2, kWantsRoom = 4 };

  bool take_input() override;
  bool poll() override;
  bool on_ready(Readiness events) override;
  void on_timer() override;
  void rest() override;

  void connect(ConnectAttempt attempt);
  void hand_over();
  void await_segment();
  void open(Segment segment);
  void retry_later();

  [[nodiscard]] bool is_one_of_many() const;
  uint32_t lap_for(size_t size);
  bool send_any(Bytes header, Bytes payload);
  void on_bulk_sent(size_t size);
  bool read_first();
  // Returns the bytes of the records that it delivered.
  size_t read_run();

  void publish_position();
  // Whether a blocked user should try again.
  [[nodiscard]] bool has_room() const;
  void note_blocked(Blocked reason);
  void on_idle_polls();
  void resume();
  [[gnu::always_inline]] void tell_peer(Attention news) noexcept {
    if (std::atomic_ref(*peers_attention_).load(std::memory_order_relaxed) != 0) [[unlikely]]
      ring_doorbell(news);
  }
  [[gnu::noinline]] void ring_doorbell(Attention news) noexcept;
  void tend_bulk();
  [[nodiscard]] bool both_offer(Feature feature) const;
  // Null if either side has it switched off, or if it cannot be set up.
  CrossMemory* cross_memory() noexcept;

  [[nodiscard]] std::atomic_ref<uint32_t> attention(int side) const {
    return std::atomic_ref(segment_->sides[side].attention);
  }

  RingWriter out_;
  RingReader in_;
  uint32_t* peers_attention_ = nullptr;
  Segment segment_;
  // Made for the first large transfer.
  std::unique_ptr<CrossMemory> cross_memory_;
  std::optional<PeerReads> peer_reads_;
  State state_;
  int side_;
  uint32_t idle_polls_ = 0;

  // Polls left until kMaySleep is withdrawn.
  uint32_t sleepy_polls_ = 0;
  Blocked blocked_ = Blocked::kNo;
  bool finishing_ = false;
  bool bulk_resident_ = false;
  uint32_t bulk_written_at_last_look_ = 0;
  uint32_t halves_read_ = 0;
  BulkQuota bulk_quota_;

  Address peer_;
  Redial redial_;
  Clock::time_point greeting_deadline_;
};

}  // namespace weft::shm
