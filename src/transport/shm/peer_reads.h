// DirectReads by cross-memory attach.
//
// Neither side ever waits for the other, so either may be stopped or killed at any point. The reader copies
// first and checks afterwards that the owner's word in shared memory has not changed. The owner changes that
// word before it gives the memory back to its program. Bytes that fail the check are wiped.
//
// An offer's word also says how much of the source is still missing. The reader lowers that with a
// compare-and-swap, and the owner clears the word with an exchange, so each byte has one side that answers
// for it.
#pragma once

#include <atomic>
#include <optional>

#include "base/list.h"
#include "transport/direct_reads.h"
#include "transport/shm/neighbour.h"
#include "transport/shm/ring.h"

namespace weft::shm {

// What one side lets the other read. Only offers are written by both.
struct ReadTable {
  struct Region {
    // Odd while the rest is valid. It only grows.
    uint64_t generation;
    uint64_t key;
    uint64_t base;
    uint64_t size;
    uint64_t address;
  };

  std::array<uint64_t, 64> offers;
  std::array<Region, 16> regions;
};

class PeerReads final : public DirectReads {
 public:
  // `identity` is the peer's. `out` and `in` are the link's rings.
  PeerReads(const Neighbour& peer, const Identity& identity, ReadTable& ours, ReadTable& theirs,
            const RingWriter& out, RingReader& in)
      : peer_(peer), identity_(identity), ours_(ours), theirs_(theirs), out_(out), in_(in) {}
  PeerReads(const PeerReads&) = delete;
  PeerReads& operator=(const PeerReads&) = delete;
  ~PeerReads();

  std::unique_ptr<SourceOffer> offer(Bytes source) override;
  std::unique_ptr<SharedRegion> share(const RegionView& region) override;
  [[nodiscard]] bool is_offering() const override {
    return open_offers_.load(std::memory_order_relaxed) != 0;
  }
  // Whether the peer is in the middle of a pull.
  [[nodiscard]] bool is_being_pulled() const;
  bool pull(Window source, MutableBytes missing, size_t offset) noexcept override;
  bool read(uint64_t key, uint64_t address, MutableBytes to) noexcept override;
  bool all_untaken_frames(const std::function<bool(Bytes header)>& test) const override;

 private:
  // An entry of our table that is in use. It may outlive the table, and is withdrawn by whichever goes first.
  class Entry : public Listed<> {
   public:
    virtual void withdraw() noexcept = 0;

   protected:
    ~Entry() = default;
  };
  class Offer;
  class Share;

  bool copy(MutableBytes to, uint64_t address) noexcept;

  static inline std::atomic<size_t> open_offers_ = 0;

  const Neighbour& peer_;
  const Identity& identity_;
  ReadTable& ours_;
  ReadTable& theirs_;
  const RingWriter& out_;
  RingReader& in_;

  List<Entry> entries_;
  uint64_t offers_in_use_ = 0;
  uint64_t regions_in_use_ = 0;
  uint64_t generation_ = 0;
  // Opened after the first short read, if it can be.
  std::optional<MemoryFile> memory_file_;
  // Cleared for good when the kernel forbids it.
  bool permitted_ = true;
  bool probed_ = false;
};

}  // namespace weft::shm
