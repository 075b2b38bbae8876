// One direction of a shared-memory link: a ring with one writer and one reader, which share no lock.
//
// The ring is made of cells, two to a cache line. A record starts a cell with its mark, followed by the
// header and a small payload, so a small message costs the reader at most one line: a tagged message of 8
// bytes is a single cell, and two of them share a line. A large payload goes to the bulk area: behind the one
// before, or to the start if its mark says so. A record that starts near the end runs on into spare cells.
//
// Ordering. The writer fills a record and then stores its mark with release; the reader loads the mark
// with acquire. The reader stores its position with release after it has finished with the records
// before it; the writer loads that with acquire before it reuses their space.
//
// The other process is not trusted. Each side keeps its positions in private memory, reads a shared
// word once, and checks it before use.
#pragma once

#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <utility>

#include "base/bytes.h"
#include "base/failure.h"
#include "transport/shm/bulk_copier.h"
#include "transport/thresholds.h"

namespace weft::shm {

inline constexpr size_t kLine = 64;
inline constexpr size_t kCell = kLine / 2;
inline constexpr uint32_t kCells = 512;
inline constexpr size_t kInlinePayload = 256;
inline constexpr uint32_t kBulkSize = 2048 * kKiB;
// A lap is one pass through the ring or the bulk area. This much of the area makes one unless BulkQuota
// allows all.
inline constexpr uint32_t kShortLap = 512 * kKiB;
// Each payload starts a page, so that the reader's prefetcher leaves the next one's lines with the writer.
// That takes two fifths off the latency of 1 KiB.
inline constexpr size_t kBulkAlignment = 4 * kKiB;
inline constexpr uint32_t kMostUnpublishedBulk = 64 * kKiB;
// At each multiple of this, a writer may look whether it can start the next lap early.
inline constexpr uint32_t kLapCheckpoint = 32 * kKiB;

// How many cells ahead the writer claims lines, for a run of records.
inline constexpr uint32_t kLookahead = 16;

// How much of a payload is fetched or claimed ahead. Longer copies overlap their own misses.
inline constexpr size_t kPayloadLookahead = 2 * kKiB;

// Starts taking a line from the other processors' caches, for a store that is to come.
inline void claim_line(const std::byte* line) {
#ifdef __x86_64__
  asm volatile("prefetchw %0" ::"m"(*line));  // without -mprfchw, the builtin asks only for a shared copy
#else
  __builtin_prefetch(line, 1);
#endif
}

inline void claim_lines(Bytes bytes) {
  for (size_t offset = 0; offset < bytes.size(); offset += kLine) claim_line(&bytes[offset]);
}

struct Mark {
  // Added to the size of a payload that lies at the start of the bulk area.
  static constexpr uint32_t kStartsLap = 1U << 23;

  // Says which position of which lap this is, so a mark of an earlier lap is not taken for a new one.
  uint32_t stamp;
  uint32_t header_words : 8;
  uint32_t payload_size : 24;
};

inline constexpr uint32_t stamp_of(uint32_t cell) { return cell | 1U << 31; }
// The cell after a record of `bytes` that starts at `cell`. A record of several cells is padded to the end
// of a line, so that in a run of them none touches more lines than it must.
inline constexpr uint32_t record_end(uint32_t cell, size_t bytes) {
  const auto cells = static_cast<uint32_t>((sizeof(Mark) + bytes + kCell - 1) / kCell);
  return cells == 1 ? cell + 1 : (cell + cells + 1) & ~1U;
}

// Both counts only grow, and wrap around.
struct Position {
  uint32_t cell = 0;
  uint32_t bulk = 0;
  bool operator==(const Position&) const = default;
};

struct RingCells {
  alignas(kLine) std::array<std::byte, record_end(kCells - 1, kMaxHeader + kInlinePayload) * kCell> bytes;
};
using BulkArea = std::array<std::byte, kBulkSize>;

// What the two ends of a ring have in common.
class RingEnd {
 public:
  RingEnd() = default;
  RingEnd(RingCells& cells, BulkArea& bulk, uint64_t& consumed)
      : cells_(cells.bytes.data()), bulk_(bulk.data()), consumed_(&consumed) {}

 protected:
  [[nodiscard]] std::byte* record(uint32_t cell) const { return cells_ + cell % kCells * kCell; }
  static std::atomic_ref<uint64_t> mark_of(std::byte* record) {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(record));
  }
  [[nodiscard]] std::atomic_ref<uint64_t> consumed() const { return std::atomic_ref(*consumed_); }

  [[nodiscard]] uint32_t next_lap() const { return round_up(next_.bulk, kBulkSize); }
  static uint32_t bulk_end(uint32_t start, size_t size) { return start + round_up(size, kBulkAlignment); }
  [[nodiscard]] std::byte* bulk_at(uint32_t start) const { return bulk_ + start % kBulkSize; }

  Position next_;
  // The reader's position as last published or seen.
  Position shared_;

 private:
  std::byte* cells_ = nullptr;
  std::byte* bulk_ = nullptr;
  uint64_t* consumed_ = nullptr;
};

class RingReader;

class RingWriter : public RingEnd {
 public:
  using RingEnd::RingEnd;

  // False if there is no room. `lap` is how much of the bulk area may be used: kShortLap, kBulkSize or what
  // shorten() gave.
  [[gnu::always_inline]] bool write(Bytes header, Bytes payload, uint32_t lap = kShortLap) {
    const bool in_bulk = payload.size() > kInlinePayload;
    const uint32_t start = in_bulk ? bulk_start(payload.size(), lap) : next_.bulk;
    const size_t inline_size = header.size() + (in_bulk ? 0 : payload.size());
    const Position end{record_end(next_.cell, inline_size),
                       in_bulk ? bulk_end(start, payload.size()) : start};
    if (!has_room_until(end, in_bulk)) [[unlikely]] {
      look_at_reader();
      if (!has_room_until(end, in_bulk)) return false;
    }

    std::byte* at = record(next_.cell);
    // The payload goes first: the reader is spinning on the record's line, and would take it back
    // between our stores.
    in_bulk ? copier_.copy(bulk_at(start), payload) : copy_bytes(at + sizeof(Mark) + header.size(), payload);
    copy_header(at + sizeof(Mark), header);
    disarm_lookalike(end.cell);
    const uint32_t starts_lap = start != next_.bulk ? Mark::kStartsLap : 0;
    const Mark mark{stamp_of(next_.cell), static_cast<uint8_t>(header.size() / 8),
                    static_cast<uint32_t>((payload.size() | starts_lap) & 0xffffff)};
    mark_of(at).store(std::bit_cast<uint64_t>(mark), std::memory_order_release);
    next_.cell = end.cell;
    if (in_bulk) next_.bulk = end.bulk;
    // As many lines as this record took.
    claim_line(record(end.cell + kLookahead));
    for (size_t bytes = kLine; bytes < sizeof(Mark) + inline_size; bytes += kLine)
      claim_line(record(end.cell + kLookahead - bytes / kCell));
    return true;
  }

  // The `lap` for a write of `size` that follows at once, which is a very short one if the reader has taken
  // everything. A link that is never busy then touches few pages, at the price of a cache miss now and then.
  uint32_t shorten(uint32_t lap, size_t size) {
    const uint32_t used = next_.bulk % kBulkSize;
    if (used == 0 || (used - 1) / kLapCheckpoint == (used + size - 1) / kLapCheckpoint) return lap;
    look_at_reader();
    // The write must not fail, or a later one could go on in the lap that has been declared free.
    if (shared_.bulk != next_.bulk || next_.cell - shared_.cell > kCells / 2) return lap;
    bulk_free_from_ = next_lap();
    return 0;
  }

  // Claims the lines for as many records as were written since the last call. The reader's prefetcher has
  // taken them, and a run of stores would get them back only one at a time.
  void expect_writes() {
    const uint32_t run = std::min(next_.cell - std::exchange(run_start_, next_.cell), 4 * kLookahead);
    claim_line(record(next_.cell));
    for (uint32_t cell = 2; cell < run; cell += 2) claim_line(record(next_.cell + cell));
    // A claim does not last through a wait. Renewing it takes a quarter off the latency of 1 KiB between
    // processors that share no cache.
    if (!expected_bulk_.empty()) claim_lines(std::exchange(expected_bulk_, {}));
  }

  // Claims the place of another payload of this size, which is at most kPayloadLookahead.
  void expect_bulk(size_t size, uint32_t lap) {
    expected_bulk_ = {bulk_at(bulk_start(size, lap)), size};
    claim_lines(expected_bulk_);
  }

  void on_bulk_released() { copier_.on_pages_released(); }

  // A reader that is where the real one last said it was, for looking at the records that it has yet to take.
  [[nodiscard]] inline RingReader as_its_reader() const;
  [[nodiscard]] inline bool ends_at(const RingReader& reader) const;

  // Whether the reader has made room since a write last looked.
  [[nodiscard]] bool has_news() const { return readers_position() != shared_; }
  [[nodiscard]] uint32_t bulk_written() const { return next_.bulk; }
  [[nodiscard]] bool bulk_is_drained() const { return readers_position().bulk == next_.bulk; }

 private:
  // A payload is never split: if it does not fit before the end, it starts the next lap.
  [[nodiscard]] uint32_t bulk_start(size_t size, uint32_t lap) const {
    return next_.bulk % kBulkSize + size <= lap ? next_.bulk : next_lap();
  }
  [[nodiscard]] Position readers_position() const {
    return std::bit_cast<Position>(consumed().load(std::memory_order_acquire));
  }
  void look_at_reader() {
    shared_ = readers_position();
    if (static_cast<int32_t>(shared_.bulk - bulk_free_from_) > 0) bulk_free_from_ = shared_.bulk;
  }
  [[nodiscard]] bool has_room_until(Position end, bool in_bulk) const {
    return end.cell - shared_.cell <= kCells && (!in_bulk || end.bulk - bulk_free_from_ <= kBulkSize);
  }

  // Where the reader looks next, the previous lap may have left payload that reads as a new mark. Only
  // a record of several cells leaves payload there, so a stream of small messages skips the check.
  [[gnu::always_inline]] void disarm_lookalike(uint32_t cell) {
    const uint32_t length = cell - next_.cell;
    if (length == 1 && suspect_cells_ == 0) return;
    suspect_cells_ = length > 1 ? kCells : suspect_cells_ - 1;
    const auto mark = mark_of(record(cell));
    if (std::bit_cast<Mark>(mark.load(std::memory_order_relaxed)).stamp == stamp_of(cell)) {
      mark.store(0, std::memory_order_relaxed);
    }
  }

  // The reader needs nothing before this. It is ahead of the reader's position if that has a lap's end to
  // skip.
  uint32_t bulk_free_from_ = 0;
  uint32_t suspect_cells_ = 0;
  uint32_t run_start_ = 0;
  Bytes expected_bulk_;
  BulkCopier copier_;
};

class RingReader : public RingEnd {
 public:
  using RingEnd::RingEnd;
  RingReader(const RingEnd& ring, Position position) : RingEnd(ring) { next_ = shared_ = position; }

  [[nodiscard]] Position position() const { return next_; }
  [[nodiscard]] bool has_record() const { return next_mark().stamp == stamp_of(next_.cell); }

  // Passes the next record to `consume(header, payload)`. False if there is none.
  template <class Consumer>
  [[gnu::always_inline]] bool read(Consumer consume) {
    const Mark mark = next_mark();
    if (mark.stamp != stamp_of(next_.cell)) return false;
    const size_t header_size = size_t{mark.header_words} * 8;
    size_t size = mark.payload_size;
    const std::byte* header = record(next_.cell) + sizeof(Mark);
    const std::byte* payload = header + header_size;
    if (header_size != 0 && sizeof(Mark) + header_size + size <= kCell) [[likely]] {
      ++next_.cell;
    } else if (header_size == 0 || header_size > kMaxHeader) [[unlikely]] {
      fail_record(header_size, size);
    } else if (size <= kInlinePayload) {
      next_.cell = record_end(next_.cell, header_size + size);
    } else {
      const uint32_t start = (size & Mark::kStartsLap) != 0 ? next_lap() : next_.bulk;
      size &= ~size_t{Mark::kStartsLap};
      if (size > kShmTraits.max_payload || start % kBulkSize + size > kBulkSize) [[unlikely]]
        fail_record(header_size, size);
      payload = bulk_at(start);
      next_ = {record_end(next_.cell, header_size), bulk_end(start, size)};
      for (size_t offset = 0; offset < std::min(size, kPayloadLookahead); offset += kLine)
        __builtin_prefetch(payload + offset);
    }
    consume(Bytes(header, header_size), Bytes(payload, size));
    return true;
  }

  // Continues where a copy of this reader has got to.
  void catch_up(const RingReader& copy) { next_ = copy.next_; }

  // What may stay unpublished leaves a writer room for its largest record.
  [[nodiscard]] bool should_publish() const {
    return next_.cell - shared_.cell >= most_unpublished_cells_ ||
           next_.bulk - shared_.bulk >= most_unpublished_bulk_;
  }

  // For a writer that needs to know soon which records have been read.
  void publish_every_batch() { most_unpublished_cells_ = 1; }
  // For one that would shorten() its laps.
  void publish_every_payload() { most_unpublished_bulk_ = 1; }

  // Gives the space of the records read back to the writer. Returns whether there was any.
  bool publish() {
    if (shared_ == next_) return false;
    shared_ = next_;
    consumed().store(std::bit_cast<uint64_t>(shared_), std::memory_order_release);
    return true;
  }

 private:
  [[noreturn]] static void fail_record(size_t header_size, size_t size) {
    fail(FI_EPROTO, "shared memory holds a record with a header of {} bytes and a payload of {}", header_size,
         size);
  }
  [[nodiscard]] Mark next_mark() const {
    return std::bit_cast<Mark>(mark_of(record(next_.cell)).load(std::memory_order_acquire));
  }

  uint32_t most_unpublished_cells_ = kCells / 4;
  uint32_t most_unpublished_bulk_ = kMostUnpublishedBulk;
};

inline RingReader RingWriter::as_its_reader() const { return {*this, readers_position()}; }
inline bool RingWriter::ends_at(const RingReader& reader) const {
  return reader.position().cell == next_.cell;
}

static_assert(2 * kShmTraits.max_payload + kMostUnpublishedBulk <= kShortLap);

}  // namespace weft::shm
