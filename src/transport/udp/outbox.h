#pragma once

#include <deque>

#include "transport/udp/congestion_window.h"
#include "transport/udp/round_trip.h"
#include "transport/udp/stream_ring.h"

namespace weft::udp {

// The sending half of a stream: keeps bytes until the peer has them, cuts them into segments as the windows
// allow, and works out from the peer's reports which to send again. A segment counts as lost only once a
// later datagram is known to have arrived, so a peer that is merely slow is never sent anything twice.
class Outbox {
 public:
  // What a datagram from the peer says about this stream.
  struct News {
    uint64_t received;
    std::span<const Range> held;
    // The highest serial that had arrived, or 0 if `held` is not known.
    uint64_t echo;
    // Whether there is more beyond `held`.
    bool partial;
  };

  // Nothing is sent before this.
  void open(size_t max_datagram, size_t peer_window);
  // Cuts all that is unacknowledged anew.
  void shrink_datagrams(size_t max_datagram);
  [[nodiscard]] size_t max_datagram() const { return max_segment_ + sizeof(Header); }

  // False if `size` more bytes must wait for acknowledgements. Otherwise appending them cannot fail.
  bool reserve(size_t size) {
    if (written_ + size - acknowledged_ > kLargestWindow) return false;
    ring_.cover(acknowledged_, written_ + size);
    return true;
  }
  void append(Bytes bytes) {
    ring_.write(written_, bytes);
    written_ += bytes.size();
  }

  // Gives `datagram`, which has its serial, the next segment that may leave. With `full_only`, a short one
  // waits for more bytes.
  bool next_segment(Datagram& datagram, Clock::time_point now, bool full_only);
  // Returns whether anything new has arrived. Throws FI_EPROTO if the news cannot be true.
  bool learn(const News& news, uint64_t latest_serial, Clock::time_point now, RoundTrip& round_trip);

  [[nodiscard]] size_t unsent() const { return written_ - cut_; }
  [[nodiscard]] size_t unacknowledged() const { return written_ - acknowledged_; }
  [[nodiscard]] bool in_flight() const { return !segments_.empty(); }
  // How often the oldest segment has been lost.
  [[nodiscard]] unsigned oldest_losses() const { return in_flight() ? segments_.front().losses : 0; }

  void release_memory() {
    if (unacknowledged() == 0) ring_ = {};
  }

 private:
  enum class Fate : uint8_t { kInFlight, kLost, kArrived };

  struct Segment {
    uint64_t begin;
    uint64_t serial;  // Of the last datagram that carried it.
    Clock::time_point sent_at;
    uint32_t size;
    uint16_t losses = 0;
    Fate fate = Fate::kLost;

    [[nodiscard]] uint64_t end() const { return begin + size; }
  };

  // A datagram takes this much of a socket's buffer besides its bytes.
  static constexpr size_t kOverhead = 512;
  static size_t charge(size_t size) { return size + kOverhead; }

  [[nodiscard]] bool path_takes(size_t size) const {
    return in_flight_ == 0 || in_flight_ + charge(size) <= congestion_.size();
  }
  [[nodiscard]] bool may_cut(size_t size) const {
    return cut_ + size - acknowledged_ <= peer_window_ && path_takes(size);
  }
  Segment* choose_segment(bool full_only);
  void check(const News& news) const;
  bool mark_arrived(Segment& segment, uint64_t echo, Clock::time_point now, RoundTrip& round_trip);
  void find_losses(const News& news, uint64_t latest_serial, Clock::time_point overdue_if_before);

  StreamRing ring_;
  // Stream offsets: acknowledged_ <= cut_ <= ever_cut_ <= written_.
  uint64_t acknowledged_ = 0;
  uint64_t cut_ = 0;
  uint64_t ever_cut_ = 0;
  uint64_t written_ = 0;

  // They cover the stream from acknowledged_ to cut_.
  std::deque<Segment> segments_;
  size_t in_flight_ = 0;  // The charges of the segments in flight.
  size_t lost_count_ = 0;
  size_t first_lost_ = 0;  // No lost segment has a lower index.

  size_t max_segment_ = 0;
  size_t peer_window_ = 0;
  CongestionWindow congestion_;
};

}  // namespace weft::udp
