#include "transport/shm/shm_link.h"

#include "base/config/settings.h"
#include "base/event/poller.h"
#include "base/os/system.h"
#include "base/shortage.h"
#include "transport/accept/headroom.h"

namespace weft::shm {
namespace {

using std::chrono::milliseconds;

// Bounds one poll, so that a flood from one peer starves neither the others nor the program.
// With 64, the program starts on its completions later and 8-byte messages are 6% slower.
constexpr size_t kRecordsPerPoll = 16;
// Space is given back between batches, and the writer of a long message should not run dry.
constexpr size_t kBytesPerPoll = 32 * kKiB;
constexpr uint32_t kPollsPerIdleCheck = 256;
// Polling a few rings costs less than one doorbell. Beyond that, a link goes quiet after this much of
// the poller's effort, a few milliseconds, has passed without a record.
constexpr size_t kAlwaysPolled = 4;
constexpr uint64_t kEffortBeforeQuiet = 1 << 20;
constexpr uint32_t kSleepyPolls = 4096;
constexpr auto kSecondLook = milliseconds(1);
constexpr auto kBulkKeptFor = milliseconds(1000);

uint32_t own_features() {
  return kHasCrossMemoryAttach && !settings().shm_disable_cma ? kCrossMemoryAttach : 0U;
}

}  // namespace

ShmLink::ShmLink(Poller& poller, const Address& peer, ConnectAttempt first, Clock::duration grace)
    : Link(poller, kShmTraits), state_(State::kConnecting), side_(0), peer_(peer), redial_(grace) {
  connect(std::move(first));
}

ShmLink::ShmLink(Poller& poller, Descriptor socket)
    : Link(poller, kShmTraits),
      state_(State::kAwaitingSegment),
      side_(1),
      greeting_deadline_(Clock::now() + settings().greeting_limit) {
  set_descriptor(std::move(socket));
  // Only on a change, because a greeting that we cannot take yet stays in the socket.
  watch(Readiness::kReadable | Readiness::kOnChange);
  retry_later();
}

void ShmLink::retry_later() {
  set_timer(redial_.next_pause());
  set_needs_progress(true);
}

void ShmLink::connect(ConnectAttempt attempt) {
  if (attempt.outcome == ConnectAttempt::kOtherUser)
    fail(FI_EACCES, "it belongs to another user, and shm admits only the same");
  if (attempt.outcome != ConnectAttempt::kConnected) return retry_later();
  set_descriptor(std::move(attempt.socket));
  state_ = State::kHandingOver;
  hand_over();
}

void ShmLink::hand_over() {
  const Descriptor file = Segment::create_file();
  const Handover result = send_segment(descriptor(), file);
  if (result == Handover::kDone) return open(Segment(file));
  if (result == Handover::kPeerGone) {
    set_descriptor({});
    state_ = State::kConnecting;
  }
  retry_later();
}

// The dialer's sends may have completed, and be nowhere but in its segment. So a shortage here only delays
// them, and the greeting stays in the socket until nothing more can fail.
void ShmLink::await_segment() {
  try {
    Descriptor file;
    const Handover result = peek_segment(descriptor(), file);
    if (result == Handover::kPeerGone) fail(FI_ECONNRESET, "the peer left before it greeted");
    if (result == Handover::kDone) {
      Segment segment(file);
      require_spare_memory();
      open(std::move(segment));
      return discard_greeting(descriptor());
    }
  } catch (const std::exception&) {
    if (!is_shortage(Failure::current()) || state_ != State::kAwaitingSegment) throw;
    note_connections_wait(Failure::current());
  }
  if (Clock::now() >= greeting_deadline_)
    dismiss({FI_ETIMEDOUT, "the peer sent no greeting within {} ms", settings().greeting_limit.count()});
  if (!ended()) retry_later();
}

void ShmLink::dismiss(const Failure& cause) noexcept {
  if (turn_away_unless_greeted(descriptor())) end(cause);
}

void ShmLink::open(Segment segment) {
  watch(Readiness::kReadable, Readiness::kPeerClosed);
  segment_ = std::move(segment);
  std::atomic_ref(segment_->sides[side_].offer).store(offer_with(own_features()), std::memory_order_release);
  const int other = 1 - side_;
  out_ = RingWriter(segment_->rings[side_], segment_->bulk[side_], segment_->sides[other].consumed);
  in_ = RingReader(segment_->rings[other], segment_->bulk[other], segment_->sides[side_].consumed);
  peers_attention_ = &segment_->sides[other].attention;
  state_ = State::kOpen;
  if (blocked_ != Blocked::kNo) blocked_ = Blocked::kNoLonger;
  cancel_timer();
  set_needs_progress(false);
  activate();
  if (finishing_) finish();
}

bool ShmLink::send(Bytes header, Bytes payload, bool /*more*/) {
  return (state_ == State::kOpen && send_tiny(header, payload)) || send_any(header, payload);
}

inline bool ShmLink::is_one_of_many() const { return poller().active_count() > kAlwaysPolled; }

// With many ranks on a host, whole laps between every two would take gigabytes, and outgrow the caches.
inline uint32_t ShmLink::lap_for(size_t size) {
  return size > kInlinePayload && is_one_of_many() ? out_.shorten(bulk_quota_.lap(), size)
                                                   : bulk_quota_.lap();
}

[[gnu::noinline]] bool ShmLink::send_any(Bytes header, Bytes payload) {
  // First, since nothing may fail once the record has been published.
  if (!bulk_resident_ && payload.size() > kInlinePayload && state_ == State::kOpen) [[unlikely]] {
    if (!timer_set()) set_timer(kBulkKeptFor);
    bulk_resident_ = true;
  }
  if (state_ != State::kOpen || !out_.write(header, payload, lap_for(payload.size()))) [[unlikely]] {
    note_blocked(Blocked::kByRing);
    return false;
  }
  count_sent(header.size() + payload.size());
  tell_peer(kWantsRecords);
  if (payload.size() > kInlinePayload) on_bulk_sent(payload.size());
  return true;
}

inline void ShmLink::on_bulk_sent(size_t size) {
  bulk_quota_.count(size);
  // This raises the rate of 1 KiB messages by a fifth.
  if (size <= kPayloadLookahead) out_.expect_bulk(size, bulk_quota_.lap());
  if (cross_memory_) cross_memory_->note_sent_by_ring(size);
}

// The peer may rewrite its offer, which harms nothing: a feature that it claims is still checked at each use.
bool ShmLink::both_offer(Feature feature) const {
  const LayoutOffer theirs =
      std::atomic_ref(segment_->sides[1 - side_].offer).load(std::memory_order_acquire);
  return (own_features() & theirs.features & feature) != 0;
}

CrossMemory* ShmLink::cross_memory() noexcept {
  if (state_ != State::kOpen || ended()) return nullptr;
  try {
    if (!cross_memory_ && both_offer(kCrossMemoryAttach)) {
      cross_memory_ = std::make_unique<CrossMemory>(
          identify_peer(descriptor()).pid, segment_->sides[side_].cma, segment_->sides[1 - side_].cma);
    }
  } catch (const std::exception&) {
    return nullptr;
  }
  return cross_memory_.get();
}

std::unique_ptr<Exposure> ShmLink::expose(MutableBytes buffer) {
  return cross_memory() != nullptr ? cross_memory_->expose(buffer) : nullptr;
}

DirectReads* ShmLink::direct_reads() noexcept {
  if (cross_memory() == nullptr) return nullptr;
  if (!peer_reads_) {
    Layout::Side& theirs = segment_->sides[1 - side_];
    peer_reads_.emplace(cross_memory_->peer(), theirs.cma.identity, segment_->sides[side_].readable,
                        theirs.readable, out_, in_);
  }
  return &*peer_reads_;
}

bool ShmLink::peer_is_copying() const {
  return (cross_memory_ && cross_memory_->peer_is_copying()) ||
         (peer_reads_ && peer_reads_->is_being_pulled());
}

Link::Push ShmLink::push(Window window, size_t offset, Bytes data) {
  if (cross_memory() == nullptr) return Push::kImpossible;
  const Push result = cross_memory_->push(window, offset, data, [this] { tell_peer(kWantsRecords); });
  if (result == Push::kNoRoom) note_blocked(Blocked::kByPeersHalf);
  return result;
}

inline bool ShmLink::has_room() const {
  if (blocked_ == Blocked::kNo) [[likely]]
    return false;
  if (blocked_ == Blocked::kByPeersHalf) return cross_memory_->peer_is_done();
  return blocked_ == Blocked::kNoLonger || out_.has_news();
}

void ShmLink::note_blocked(Blocked reason) {
  blocked_ = reason;
  if (state_ == State::kOpen && !ended()) resume();
}

// What is in the ring outlives us, so there is nothing to wait for.
void ShmLink::finish() {
  finishing_ = true;
  set_timer({});
}

void ShmLink::ring_doorbell(Attention news) noexcept {
  // The peer may be going to sleep. Without this fence our read of its word could pass the store that
  // published the news, and it would never wake.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const auto theirs = attention(1 - side_);
  if ((theirs.load(std::memory_order_relaxed) & news) == 0) return;
  if ((theirs.fetch_and(kMaySleep) & news) == 0) return;
  ring_peer(descriptor());
}

void ShmLink::publish_position() {
  if (is_one_of_many()) in_.publish_every_payload();
  if (in_.publish()) tell_peer(kWantsRoom);
}

// The records are found first and delivered afterwards, so that their cache misses overlap.
[[gnu::noinline]] size_t ShmLink::read_run() {
  alignas(Frame) std::array<std::byte, kRecordsPerPoll * sizeof(Frame)> storage;
  auto* const frames = reinterpret_cast<Frame*>(storage.data());
  size_t count = 0;
  size_t bytes = 0;
  RingReader reader = in_;
  const auto collect = [&](Bytes header, Bytes payload) {
    new (frames + count++) Frame{header, payload};
    bytes += header.size() + payload.size();
  };
  while (count < kRecordsPerPoll && bytes < kBytesPerPoll && reader.read(collect)) {
  }
  if (count == 0) return 0;
  in_.catch_up(reader);
  idle_polls_ = 0;
  deliver({frames, count}, bytes);
  if (in_.should_publish()) publish_position();
  end_batch();
  return bytes;
}

bool ShmLink::take_input() {
  if (state_ == State::kAwaitingSegment) await_segment();
  if (state_ != State::kOpen) return false;
  // No more than the ring can hold, so that a flood cannot keep us here.
  size_t taken = 0;
  for (size_t run = 1; run != 0 && taken < sizeof(RingCells) + kBulkSize; taken += run) run = read_run();
  return taken != 0;
}

// A record that ends a wait is usually alone, so looking for a second would only cost a cache miss.
[[gnu::noinline]] bool ShmLink::read_first() {
  in_.read([this](Bytes header, Bytes payload) { deliver(header, payload); });
  // It is usually answered, too, and claiming the lines hides the time that the program takes. Any earlier,
  // and a nearby reader would take the record's line back before the answer is written.
  out_.expect_writes();
  idle_polls_ = 0;
  if (in_.should_publish()) publish_position();
  end_batch();
  return true;
}

bool ShmLink::poll() {
  bool worked = in_.has_record() && (idle_polls_ == 0 ? read_run() != 0 : read_first());
  if (cross_memory_ && cross_memory_->take_offer()) [[unlikely]] {
    tell_peer(kWantsRoom);
    ++halves_read_;
    idle_polls_ = 0;
    worked = true;
  }
  if (has_room()) [[unlikely]] {
    blocked_ = Blocked::kNo;
    idle_polls_ = 0;
    worked = true;
    user().on_room();
  }
  if (sleepy_polls_ != 0 && --sleepy_polls_ == 0) [[unlikely]]
    attention(side_).store(0, std::memory_order_relaxed);

  if (!worked && ++idle_polls_ % kPollsPerIdleCheck == 0) [[unlikely]]
    on_idle_polls();
  return worked;
}

void ShmLink::on_idle_polls() {
  if (is_one_of_many() && idle_polls_ * poller().active_count() >= kEffortBeforeQuiet) return rest();
  if (idle_polls_ >= 16 * kPollsPerIdleCheck) publish_position();
}

void ShmLink::rest() {
  publish_position();
  const uint32_t wanted = kMaySleep | kWantsRecords | (blocked_ != Blocked::kNo ? kWantsRoom : 0U);
  if (attention(side_).exchange(wanted) == 0 && !finishing_) set_timer(kSecondLook);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  deactivate();
  if (in_.has_record() || has_room()) resume();
}

void ShmLink::resume() {
  if (active()) return;
  attention(side_).store(kMaySleep, std::memory_order_relaxed);
  sleepy_polls_ = kSleepyPolls;
  idle_polls_ = 0;
  activate();
}

bool ShmLink::on_ready(Readiness events) {
  if (state_ != State::kOpen) return take_input();
  // For a hang-up the progress thread comes only once, so it is acted on even if doorbell bytes came before
  // it.
  if (take_rings(descriptor()) && !has_any(events, Readiness::kHangUp)) {
    resume();
    poll();
  } else {
    take_input();
    end({FI_ECONNRESET, "its process ended or closed the link"});
  }
  return true;
}

void ShmLink::on_timer() {
  switch (state_) {
    case State::kConnecting: {
      ConnectAttempt attempt = connect_local(peer_);
      if (attempt.outcome == ConnectAttempt::kNobody && redial_.expired())
        fail(FI_ECONNREFUSED, "nothing on this host listens there");
      return connect(std::move(attempt));
    }
    case State::kHandingOver: return hand_over();
    case State::kAwaitingSegment: return await_segment();
    case State::kOpen: break;
  }
  if (finishing_) return end({FI_ESHUTDOWN, "the link was closed on this side"});
  if (in_.has_record() || has_room()) resume();
  tend_bulk();
}

// A pair that has stopped exchanging large messages gives their pages back.
void ShmLink::tend_bulk() {
  if (!bulk_resident_) return;
  const bool unused = std::exchange(bulk_written_at_last_look_, out_.bulk_written()) == out_.bulk_written();
  if (!unused || !out_.bulk_is_drained()) return set_timer(kBulkKeptFor);
  segment_.release_bulk(side_);
  out_.on_bulk_released();
  bulk_resident_ = false;
  bulk_quota_.give_back();
}

}  // namespace weft::shm
