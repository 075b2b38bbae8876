#include "transport/udp/outbox.h"

namespace weft::udp {

void Outbox::open(size_t max_datagram, size_t peer_window) {
  peer_window_ = std::min(peer_window, kLargestWindow);
  shrink_datagrams(max_datagram);
}

void Outbox::shrink_datagrams(size_t max_datagram) {
  max_segment_ = max_datagram - sizeof(Header);
  congestion_ = {};
  congestion_.start(charge(max_segment_), peer_window_);
  segments_.clear();
  in_flight_ = lost_count_ = first_lost_ = 0;
  cut_ = acknowledged_;
}

Outbox::Segment* Outbox::choose_segment(bool full_only) {
  if (lost_count_ != 0) {
    while (segments_[first_lost_].fate != Fate::kLost) ++first_lost_;
    // The oldest always may go: what fills the window may be lost too, beyond the reach of any report.
    if (first_lost_ != 0 && !path_takes(segments_[first_lost_].size)) return nullptr;
    --lost_count_;
    return &segments_[first_lost_];
  }
  const size_t size = std::min(unsent(), max_segment_);
  if (size == 0 || (full_only && size < max_segment_) || !may_cut(size)) return nullptr;
  segments_.push_back({.begin = cut_, .size = static_cast<uint32_t>(size)});
  cut_ += size;
  ever_cut_ = std::max(ever_cut_, cut_);
  return &segments_.back();
}

bool Outbox::next_segment(Datagram& datagram, Clock::time_point now, bool full_only) {
  Segment* segment = choose_segment(full_only);
  if (segment == nullptr) return false;
  segment->fate = Fate::kInFlight;
  segment->serial = datagram.header.serial;
  segment->sent_at = now;
  in_flight_ += charge(segment->size);

  datagram.header.offset = segment->begin;
  datagram.body = ring_.read(segment->begin, segment->size);
  if (segment->losses != 0 || !may_cut(max_segment_)) datagram.header.flags |= kAnswerNow;
  return true;
}

void Outbox::check(const News& news) const {
  uint64_t reached = news.received;
  for (const Range& range : news.held) {
    if (range.begin <= reached || range.end <= range.begin) fail(FI_EPROTO, "a report is out of order");
    reached = range.end;
  }
  if (reached > ever_cut_) fail(FI_EPROTO, "the peer acknowledged {} bytes of {}", reached, ever_cut_);
}

bool Outbox::learn(const News& news, uint64_t latest_serial, Clock::time_point now, RoundTrip& round_trip) {
  check(news);
  bool progress = news.received > acknowledged_;
  if (progress) {
    acknowledged_ = news.received;
    cut_ = std::max(cut_, acknowledged_);
    for (; in_flight() && segments_.front().end() <= acknowledged_; segments_.pop_front()) {
      mark_arrived(segments_.front(), news.echo, now, round_trip);
      if (first_lost_ != 0) --first_lost_;
    }
    // Only after the stream was cut anew can an acknowledgement end inside a segment.
    if (in_flight() && segments_.front().begin < acknowledged_) {
      Segment& oldest = segments_.front();
      const size_t gone = acknowledged_ - std::exchange(oldest.begin, acknowledged_);
      oldest.size -= gone;
      if (oldest.fate == Fate::kInFlight) in_flight_ -= gone;
    }
  }

  auto segment = segments_.begin();
  for (const Range& range : news.held) {
    segment = std::partition_point(segment, segments_.end(),
                                   [&](const Segment& other) { return other.begin < range.begin; });
    for (; segment != segments_.end() && segment->end() <= range.end; ++segment) {
      progress |= mark_arrived(*segment, news.echo, now, round_trip);
    }
  }
  find_losses(news, latest_serial, now - round_trip.reordering_limit());
  return progress;
}

bool Outbox::mark_arrived(Segment& segment, uint64_t echo, Clock::time_point now, RoundTrip& round_trip) {
  const Fate fate = std::exchange(segment.fate, Fate::kArrived);
  if (fate == Fate::kArrived) return false;
  // A copy that had been given up for lost has arrived after all.
  if (fate == Fate::kLost || (segment.losses != 0 && echo != 0 && echo < segment.serial)) {
    round_trip.note_reordering();
  }
  if (fate == Fate::kLost) {
    --lost_count_;
    return true;
  }
  in_flight_ -= charge(segment.size);
  congestion_.on_arrival(segment.serial, charge(segment.size));
  if (segment.serial == echo) round_trip.sample(now - segment.sent_at);
  return true;
}

void Outbox::find_losses(const News& news, uint64_t latest_serial, Clock::time_point overdue_if_before) {
  const uint64_t known_until = news.partial && !news.held.empty() ? news.held.back().end : cut_;
  size_t index = 0;
  for (auto segment = segments_.begin(); segment != segments_.end(); ++segment, ++index) {
    // First copies leave in stream order, so nothing beyond this one can have been overtaken.
    if (segment->begin >= known_until || (segment->losses == 0 && segment->serial >= news.echo)) return;
    if (segment->fate != Fate::kInFlight || segment->serial >= news.echo) continue;
    if (segment->sent_at > overdue_if_before) continue;
    segment->fate = Fate::kLost;
    if (segment->losses < UINT16_MAX) ++segment->losses;
    in_flight_ -= charge(segment->size);
    first_lost_ = lost_count_++ == 0 ? index : std::min(first_lost_, index);
    congestion_.on_loss(segment->serial, latest_serial);
  }
}

}  // namespace weft::udp
