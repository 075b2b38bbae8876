// One direction of a shared-memory link: a ring with one writer and one reader, which share no lock.
//
// A record starts on a cache line with its mark, followed by the header and a small payload, so a small
// message costs the reader one line. A large payload goes to the bulk area, at a position that both
// sides derive from the sizes alone. A record that starts near the end runs on into spare lines.
//
// Ordering. The writer fills a record and then stores its mark with release; the reader loads the mark
// with acquire. The reader stores its position with release after it has finished with the records
// before it; the writer loads that with acquire before it reuses their space.
//
// The other process is not trusted. Each side keeps its positions in private memory, reads a shared
// word once, and checks it before use.
#pragma once

#include <rdma/fi_errno.h>

#include <array>
#include <atomic>
#include <bit>

#include "base/bytes.h"
#include "base/failure.h"
#include "transport/thresholds.h"

namespace weft::shm {

inline constexpr size_t kLine = 64;
inline constexpr uint32_t kRingLines = 256;
inline constexpr size_t kInlinePayload = 256;
inline constexpr uint32_t kBulkSize = 512 * kKiB;

struct Mark {
  // Says which position of which lap this is, so a mark of an earlier lap is not taken for a new one.
  uint32_t stamp;
  uint32_t header_words : 8;
  uint32_t payload_size : 24;
};

inline constexpr uint32_t stamp_of(uint32_t line) { return line | 1U << 31; }
inline constexpr uint32_t lines_for(size_t bytes) { return (sizeof(Mark) + bytes + kLine - 1) / kLine; }

// Both counts only grow, and wrap around.
struct Position {
  uint32_t line = 0;
  uint32_t bulk = 0;
  bool operator==(const Position&) const = default;
};

struct RingLines {
  alignas(kLine) std::array<std::byte, (kRingLines + lines_for(kMaxHeader + kInlinePayload)) * kLine> bytes;
};
using BulkArea = std::array<std::byte, kBulkSize>;

// What the two ends of a ring have in common.
class RingEnd {
 public:
  RingEnd() = default;
  RingEnd(RingLines& lines, BulkArea& bulk, uint64_t& consumed)
      : lines_(lines.bytes.data()), bulk_(bulk.data()), consumed_(&consumed) {}

 protected:
  [[nodiscard]] std::byte* record(uint32_t line) const { return lines_ + line % kRingLines * kLine; }
  static std::atomic_ref<uint64_t> mark_of(std::byte* record) {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(record));
  }
  [[nodiscard]] std::atomic_ref<uint64_t> consumed() const { return std::atomic_ref(*consumed_); }

  // A payload is never split: if it does not fit before the end, it starts the next lap.
  [[nodiscard]] uint32_t bulk_start(size_t size) const {
    const uint32_t left = kBulkSize - next_.bulk % kBulkSize;
    return size <= left ? next_.bulk : next_.bulk + left;
  }
  static uint32_t bulk_end(uint32_t start, size_t size) { return start + round_up(size, kLine); }
  [[nodiscard]] std::byte* bulk_at(uint32_t start) const { return bulk_ + start % kBulkSize; }

  Position next_;
  // The reader's position as last published or seen.
  Position shared_;

 private:
  std::byte* lines_ = nullptr;
  std::byte* bulk_ = nullptr;
  uint64_t* consumed_ = nullptr;
};

class RingWriter : public RingEnd {
 public:
  using RingEnd::RingEnd;

  // False if there is no room.
  [[gnu::always_inline]] bool write(Bytes header, Bytes payload) {
    const bool in_bulk = payload.size() > kInlinePayload;
    const uint32_t start = in_bulk ? bulk_start(payload.size()) : next_.bulk;
    const Position end{next_.line + lines_for(header.size() + (in_bulk ? 0 : payload.size())),
                       in_bulk ? bulk_end(start, payload.size()) : start};
    if (!has_room_until(end)) {
      shared_ = readers_position();
      if (!has_room_until(end)) return false;
    }

    std::byte* at = record(next_.line);
    // The payload goes first: the reader is spinning on the record's line, and would take it back
    // between our stores.
    copy_bytes(in_bulk ? bulk_at(start) : at + sizeof(Mark) + header.size(), payload);
    copy_bytes(at + sizeof(Mark), header);
    disarm_lookalike(end.line);
    const Mark mark{stamp_of(next_.line), static_cast<uint8_t>(header.size() / 8),
                    static_cast<uint32_t>(payload.size() & 0xffffff)};
    mark_of(at).store(std::bit_cast<uint64_t>(mark), std::memory_order_release);
    next_ = end;
    return true;
  }

  // Whether the reader has made room since a write last looked.
  [[nodiscard]] bool has_news() const { return readers_position() != shared_; }
  [[nodiscard]] uint32_t bulk_written() const { return next_.bulk; }
  [[nodiscard]] bool bulk_is_drained() const { return readers_position().bulk == next_.bulk; }

 private:
  [[nodiscard]] Position readers_position() const {
    return std::bit_cast<Position>(consumed().load(std::memory_order_acquire));
  }
  [[nodiscard]] bool has_room_until(Position end) const {
    return end.line - shared_.line <= kRingLines && end.bulk - shared_.bulk <= kBulkSize;
  }

  // Where the reader looks next, the previous lap may have left payload that reads as a new mark. Only
  // a record of several lines leaves payload there, so a stream of small messages skips the check.
  void disarm_lookalike(uint32_t line) {
    const uint32_t length = line - next_.line;
    if (length == 1 && suspect_lines_ == 0) return;
    suspect_lines_ = length > 1 ? kRingLines : suspect_lines_ - 1;
    const auto mark = mark_of(record(line));
    if (std::bit_cast<Mark>(mark.load(std::memory_order_relaxed)).stamp == stamp_of(line)) {
      mark.store(0, std::memory_order_relaxed);
    }
  }

  uint32_t suspect_lines_ = 0;
};

class RingReader : public RingEnd {
 public:
  using RingEnd::RingEnd;

  [[nodiscard]] bool has_record() const { return next_mark().stamp == stamp_of(next_.line); }

  // Passes the next record to `consume(header, payload)`. False if there is none.
  template <class Consumer>
  [[gnu::always_inline]] bool read(Consumer consume) {
    const Mark mark = next_mark();
    if (mark.stamp != stamp_of(next_.line)) return false;
    const size_t header_size = size_t{mark.header_words} * 8;
    const size_t size = mark.payload_size;
    if (header_size == 0 || header_size > kMaxHeader || size > kShmTraits.max_payload) [[unlikely]] {
      fail(FI_EPROTO, "shared memory holds a record with a header of {} bytes and a payload of {}",
           header_size, size);
    }
    const std::byte* header = record(next_.line) + sizeof(Mark);
    const std::byte* payload = header + header_size;
    if (size > kInlinePayload) {
      const uint32_t start = bulk_start(size);
      payload = bulk_at(start);
      next_ = {next_.line + lines_for(header_size), bulk_end(start, size)};
    } else {
      next_.line += lines_for(header_size + size);
    }
    consume(Bytes(header, header_size), Bytes(payload, size));
    return true;
  }

  // What may stay unpublished leaves a writer room for its largest record.
  [[nodiscard]] bool should_publish() const {
    return next_.line - shared_.line >= kRingLines / 4 || next_.bulk - shared_.bulk >= kBulkSize / 8;
  }

  // Gives the space of the records read back to the writer. Returns whether there was any.
  bool publish() {
    if (shared_ == next_) return false;
    shared_ = next_;
    consumed().store(std::bit_cast<uint64_t>(shared_), std::memory_order_release);
    return true;
  }

 private:
  [[nodiscard]] Mark next_mark() const {
    return std::bit_cast<Mark>(mark_of(record(next_.line)).load(std::memory_order_acquire));
  }
};

static_assert(2 * kShmTraits.max_payload + kBulkSize / 8 <= kBulkSize);

}  // namespace weft::shm
