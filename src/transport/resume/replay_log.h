#pragma once

#include <functional>
#include <vector>

#include "transport/link.h"

namespace weft::resume {

// The frames that a session has sent and its peer has not acknowledged. They are numbered from 0.
class ReplayLog {
 public:
  // Past either limit there is no room, until the peer acknowledges.
  static constexpr size_t kMostCopiedBytes = size_t{8} << 20;
  static constexpr size_t kMostLentBytes = size_t{64} << 20;

  // Returns whether to go on to the next frame.
  using Visitor = std::function<bool(Bytes header, Bytes payload)>;

  [[nodiscard]] uint64_t acknowledged() const { return acknowledged_; }
  [[nodiscard]] uint64_t end() const { return end_; }
  [[nodiscard]] bool full() const {
    return block_bytes_ >= kMostCopiedBytes || lent_bytes_ >= kMostLentBytes;
  }

  // Adding a frame takes two steps, so that it can be sent in between, when nothing can fail any more. This
  // gives the block to append it to, or null for lack of room.
  [[gnu::always_inline]] FrameBlock* block_for(size_t size) {
    return tail_ != nullptr && tail_->room() >= size ? tail_ : add_block(size);
  }
  void count_appended() { ++end_; }
  // Adds a frame whose payload stays where it is, if `send` takes it. There must be room.
  bool add_lent(Bytes header, Bytes payload, Loan& loan, const Visitor& send);
  // The same for the pieces of a push, if `push` takes it.
  Link::Push add_pushed(Window window, size_t offset, Bytes data, Loan& loan,
                        const std::function<Link::Push()>& push);

  // The peer has taken the first `count` frames, which is between acknowledged() and end().
  void acknowledge(uint64_t count) noexcept;
  // Offers the frames from number `first` on, and returns the number of the first that was not taken.
  uint64_t replay(uint64_t first, const Visitor& send) const;
  void visit_unacknowledged(const std::function<void(Bytes header)>& visitor) const;
  // Nothing will be replayed any more, so the lenders need not pay for copies.
  void drop_lent() noexcept { lent_.clear(); }
  // Frees what was kept for further traffic.
  void release_spare() noexcept { spare_ = {}; }

 private:
  struct Segment {
    FrameBlock::Pointer block;
    uint64_t first;
  };

  // That of one frame, or of several in a row with `stride` bytes each. Their block holds only the headers.
  struct LentPayload final : Listed<>, Loan::Borrower {
    LentPayload(uint64_t first, Bytes bytes, size_t stride)
        : first(first),
          end(first + (bytes.size() + stride - 1) / stride),
          stride(stride),
          data(bytes.data()),
          size(bytes.size()) {}
    void give_back() noexcept override;
    [[nodiscard]] Bytes part_of(uint64_t number) const;

    uint64_t first;
    uint64_t end;
    size_t stride;
    // Null if it had to be given back and there was no memory for a copy.
    const std::byte* data;
    size_t size;
    HeapBytes copy;
  };

  FrameBlock* add_block(size_t size);
  uint64_t walk(uint64_t first, const std::function<bool(uint64_t number, Bytes, Bytes)>& step) const;

  // The last segment's.
  FrameBlock* tail_ = nullptr;
  uint64_t end_ = 0;
  uint64_t acknowledged_ = 0;
  size_t block_bytes_ = 0;
  size_t lent_bytes_ = 0;
  std::vector<Segment> segments_;
  std::vector<FrameBlock::Pointer> spare_;
  OwningList<LentPayload> lent_;
};

}  // namespace weft::resume
