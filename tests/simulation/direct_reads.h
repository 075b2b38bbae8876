// What shm's direct reads are to the engine, without a kernel. It reads the other process's memory at once,
// so a source or a region that should have been withdrawn shows as wrong bytes.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "dice.h"
#include "transport/direct_reads.h"

namespace weft::simulation {

// What one end of a link lets the other read.
struct Readable {
  // By key. A source is cut down to what is still missing.
  std::map<uint64_t, Bytes> offers;
  std::map<uint64_t, RegionView> regions;
  // The headers of its frames that may not have been read yet, each with the position of its end.
  std::deque<std::pair<uint64_t, std::vector<std::byte>>> frames;
};

class SimulatedReads final : public DirectReads {
 public:
  // `taken` is how far the peer has read our frames.
  SimulatedReads(Dice& dice, std::shared_ptr<Readable> ours, Readable& theirs, const uint64_t& taken)
      : dice_(dice), ours_(std::move(ours)), theirs_(theirs), taken_(taken) {}

  void note_frame(Bytes header, uint64_t end) {
    while (!ours_->frames.empty() && ours_->frames.front().first <= taken_) ours_->frames.pop_front();
    ours_->frames.emplace_back(end, std::vector(header.begin(), header.end()));
  }

  std::unique_ptr<SourceOffer> offer(Bytes source) override {
    return dice_.one_in(8) ? nullptr : std::make_unique<Offer>(ours_, dice_.next(), source, dice_.one_in(4));
  }

  std::unique_ptr<SharedRegion> share(const RegionView& region) override {
    return std::make_unique<Share>(ours_, region);
  }

  [[nodiscard]] bool is_offering() const override { return !ours_->offers.empty(); }

  bool pull(Window source, MutableBytes missing, size_t offset) noexcept override {
    const auto offer = theirs_.offers.find(source.key);
    if (offer == theirs_.offers.end()) return false;
    if (dice_.one_in(8)) return std::ranges::fill(missing.subspan(offset), std::byte{}), false;
    copy_bytes(missing.data() + offset, offer->second.subspan(offset, missing.size() - offset));
    offer->second = offer->second.first(offset);
    return true;
  }

  bool read(uint64_t key, uint64_t address, MutableBytes to) noexcept override {
    const auto entry = theirs_.regions.find(key);
    if (entry == theirs_.regions.end() || dice_.one_in(8)) return false;
    const RegionView& region = entry->second;
    if (!lies_within(address, to.size(), region.base, region.memory.size())) return false;
    copy_bytes(to.data(), region.memory.subspan(address - region.base, to.size()));
    return true;
  }

  bool all_untaken_frames(const std::function<bool(Bytes header)>& test) const override {
    return std::ranges::all_of(
        ours_->frames, [&](const auto& frame) { return frame.first <= taken_ || test(frame.second); });
  }

 private:
  class Offer final : public SourceOffer {
   public:
    Offer(std::shared_ptr<Readable> table, uint64_t key, Bytes source, bool being_pulled)
        : table_(std::move(table)), key_(key), remainder_{source.size(), being_pulled} {
      table_->offers.emplace(key, source);
    }
    ~Offer() override { table_->offers.erase(key_); }

    [[nodiscard]] Window window() const override { return {0, key_}; }
    Remainder take_back() noexcept override {
      if (const auto node = table_->offers.extract(key_)) remainder_.end = node.mapped().size();
      return remainder_;
    }

   private:
    std::shared_ptr<Readable> table_;
    uint64_t key_;
    Remainder remainder_;
  };

  class Share final : public SharedRegion {
   public:
    Share(std::shared_ptr<Readable> table, const RegionView& region)
        : table_(std::move(table)), key_(region.key) {
      table_->regions.emplace(key_, region);
    }
    ~Share() override { table_->regions.erase(key_); }

   private:
    std::shared_ptr<Readable> table_;
    uint64_t key_;
  };

  Dice& dice_;
  std::shared_ptr<Readable> ours_;
  Readable& theirs_;
  const uint64_t& taken_;
};

}  // namespace weft::simulation
