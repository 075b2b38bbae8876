#include "transport/shm/peer_reads.h"

#include <atomic>
#include <bit>

namespace weft::shm {
namespace {

// An offer's word, from the top: its generation, which is never zero, a bit that says that the reader is
// copying, and the number of bytes that are missing.
constexpr int kSizeBits = 39;
constexpr uint64_t kSizeMask = (uint64_t{1} << kSizeBits) - 1;
constexpr uint64_t kBeingPulled = uint64_t{1} << kSizeBits;
constexpr int kGenerationShift = kSizeBits + 1;
constexpr uint64_t kGenerations = uint64_t{1} << (64 - kGenerationShift);
// Its key is the same word with the index of its slot in place of the size.
constexpr uint64_t generation_of(uint64_t word_or_key) { return word_or_key >> kGenerationShift; }

uint64_t load_word(uint64_t& word) { return std::atomic_ref(word).load(std::memory_order_acquire); }
void store_word(uint64_t& word, uint64_t value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

void wipe(MutableBytes bytes) { std::ranges::fill(bytes, std::byte{}); }

}  // namespace

class PeerReads::Offer final : public SourceOffer, public Entry {
 public:
  Offer(PeerReads& owner, size_t slot, Bytes source)
      : owner_(owner), slot_(slot), source_(source), remainder_{source.size(), false} {
    owner.generation_ = owner.generation_ % (kGenerations - 1) + 1;
    key_ = owner.generation_ << kGenerationShift | slot;
    store_word(owner.ours_.offers[slot], owner.generation_ << kGenerationShift | source.size());
    owner.offers_in_use_ |= uint64_t{1} << slot;
    open_offers_.fetch_add(1, std::memory_order_relaxed);
    owner.entries_.push_back(*this);
  }
  ~Offer() override { Offer::withdraw(); }

  [[nodiscard]] Window window() const override { return {reinterpret_cast<uintptr_t>(source_.data()), key_}; }
  Remainder take_back() noexcept override { return withdraw(), remainder_; }

  void withdraw() noexcept override {
    if (!is_linked()) return;
    unlink();
    owner_.offers_in_use_ &= ~(uint64_t{1} << slot_);
    open_offers_.fetch_sub(1, std::memory_order_relaxed);
    const uint64_t word = std::atomic_ref(owner_.ours_.offers[slot_]).exchange(0);
    remainder_ = {std::min<size_t>(word & kSizeMask, source_.size()), (word & kBeingPulled) != 0};
  }

 private:
  PeerReads& owner_;
  size_t slot_;
  uint64_t key_;
  Bytes source_;
  Remainder remainder_;
};

class PeerReads::Share final : public SharedRegion, public Entry {
 public:
  Share(PeerReads& owner, size_t slot, const RegionView& view) : owner_(owner), slot_(slot) {
    ReadTable::Region& region = owner.ours_.regions[slot];
    store_word(region.key, view.key);
    store_word(region.base, view.base);
    store_word(region.size, view.memory.size());
    store_word(region.address, reinterpret_cast<uintptr_t>(view.memory.data()));
    ++std::atomic_ref(region.generation);
    owner.regions_in_use_ |= uint64_t{1} << slot;
    owner.entries_.push_back(*this);
  }
  ~Share() override { Share::withdraw(); }

  void withdraw() noexcept override {
    if (!is_linked()) return;
    unlink();
    owner_.regions_in_use_ &= ~(uint64_t{1} << slot_);
    ++std::atomic_ref(owner_.ours_.regions[slot_].generation);
  }

 private:
  PeerReads& owner_;
  size_t slot_;
};

PeerReads::~PeerReads() {
  while (!entries_.empty()) entries_.front().withdraw();
}

std::unique_ptr<SourceOffer> PeerReads::offer(Bytes source) {
  const size_t slot = std::countr_one(offers_in_use_);
  if (slot >= ours_.offers.size() || source.size() > kSizeMask) return nullptr;
  return std::unique_ptr<SourceOffer>(new (std::nothrow) Offer(*this, slot, source));
}

std::unique_ptr<SharedRegion> PeerReads::share(const RegionView& region) {
  const size_t slot = std::countr_one(regions_in_use_);
  if (slot >= ours_.regions.size()) return nullptr;
  // The peer reads directly only once it knows that we have acted on its earlier frames.
  in_.publish_every_batch();
  return std::unique_ptr<SharedRegion>(new (std::nothrow) Share(*this, slot, region));
}

bool PeerReads::is_being_pulled() const {
  return std::ranges::any_of(std::span(ours_.offers).first(std::bit_width(offers_in_use_)),
                             [](uint64_t& word) { return (load_word(word) & kBeingPulled) != 0; });
}

bool PeerReads::copy(MutableBytes to, uint64_t address) noexcept {
  const bool is_short = !to.empty() && to.size() <= MemoryFile::kLongestRead;
  bool copied = is_short && memory_file_ && memory_file_->read(to, address);
  if (!copied) {
    const Neighbour::Outcome outcome = peer_.read_if_it_is(identity_, to, address);
    permitted_ = outcome != Neighbour::Outcome::kForbidden;
    copied = outcome == Neighbour::Outcome::kCopied;
    if (copied && is_short && !memory_file_) memory_file_.emplace(peer_.pid(), identity_);
  }
  // The check that follows must not be made before the copy.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return copied;
}

bool PeerReads::pull(Window source, MutableBytes missing, size_t offset) noexcept {
  const uint64_t slot = source.key & kSizeMask;
  // A claim keeps the sender from pushing, so none is made before the kernel has shown that it allows the
  // copy.
  if (!std::exchange(probed_, true)) copy({}, 0);
  if (!permitted_ || slot >= theirs_.offers.size() || generation_of(source.key) == 0) return false;
  const std::atomic_ref word(theirs_.offers[slot]);
  uint64_t open = word.load();
  if (generation_of(open) != generation_of(source.key) || (open & kSizeMask) < missing.size() ||
      !word.compare_exchange_strong(open, open | kBeingPulled))
    return false;

  const MutableBytes piece = missing.subspan(offset);
  uint64_t pulling = open | kBeingPulled;
  if (copy(piece, source.address + offset) &&
      word.compare_exchange_strong(pulling, (open & ~kSizeMask) | offset))
    return true;
  // The word keeps its bit, or is the sender's again. Either way the sender will not push into this buffer.
  wipe(piece);
  return false;
}

bool PeerReads::read(uint64_t key, uint64_t address, MutableBytes to) noexcept {
  if (!permitted_) return false;
  for (ReadTable::Region& region : theirs_.regions) {
    const uint64_t generation = load_word(region.generation);
    if (generation % 2 == 0 || load_word(region.key) != key) continue;
    const uint64_t base = load_word(region.base);
    const uint64_t size = load_word(region.size);
    const uint64_t start = load_word(region.address);
    if (!lies_within(address, to.size(), base, size) || load_word(region.generation) != generation)
      return false;
    if (copy(to, start + (address - base)) && load_word(region.generation) == generation) return true;
    wipe(to);
    return false;
  }
  return false;
}

bool PeerReads::all_untaken_frames(const std::function<bool(Bytes header)>& test) const {
  // More than this many mean that the peer has much to do before it would get to a read.
  constexpr int kMostLookedAt = 16;
  RingReader untaken = out_.as_its_reader();
  bool holds = true;
  for (int count = 0; holds && !out_.ends_at(untaken); ++count) {
    if (count == kMostLookedAt ||
        !untaken.read([&](Bytes header, Bytes /*payload*/) { holds = test(header); }))
      return false;
  }
  return holds;
}

}  // namespace weft::shm
