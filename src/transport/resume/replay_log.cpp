#include "transport/resume/replay_log.h"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cassert>

#include "base/failure.h"
#include "transport/resume/wire.h"

namespace weft::resume {
namespace {

// A peer that gets a message now and then needs only the smallest. The largest is what tcp gathers into one
// write. Either comes on top of the frame that asked for the block.
constexpr size_t kSmallestBlock = 256;
constexpr size_t kLargestBlock = size_t{256} << 10;

}  // namespace

void ReplayLog::LentPayload::give_back() noexcept {
  copy.reset(new (std::nothrow) std::byte[size]);
  if (copy) copy_bytes(copy.get(), {data, size});
  data = copy.get();
}

Bytes ReplayLog::LentPayload::part_of(uint64_t number) const {
  if (data == nullptr) fail(FI_ENOMEM, "there was no memory to keep a frame that must be sent again");
  const size_t offset = (number - first) * stride;
  return {data + offset, std::min(stride, size - offset)};
}

FrameBlock* ReplayLog::add_block(size_t size) {
  if (full()) return nullptr;
  if (segments_.size() == segments_.capacity()) segments_.reserve(2 * segments_.size() + 1);
  // So that acknowledge() allocates nothing.
  spare_.reserve(segments_.capacity());

  const size_t wanted = std::clamp(4 * block_bytes_, kSmallestBlock, kLargestBlock);
  while (!spare_.empty() && spare_.back()->capacity() < std::max(wanted, size)) spare_.pop_back();
  if (spare_.empty()) spare_.emplace_back(new FrameBlock(wanted + size));
  tail_ = segments_.emplace_back(Segment{std::move(spare_.back()), end_}).block.get();
  spare_.pop_back();
  block_bytes_ += tail_->capacity();
  return tail_;
}

bool ReplayLog::add_lent(Bytes header, Bytes payload, Loan& loan, const Visitor& send) {
  assert(!full());
  FrameBlock* const block = block_for(size_in_stream(header, {}));
  auto frame = std::make_unique<LentPayload>(end_, payload, payload.size());
  if (!send(header, payload)) return false;
  block->append(header, {});
  count_appended();
  lent_bytes_ += payload.size();
  loan.add(lent_.push_back(std::move(frame)));
  return true;
}

Link::Push ReplayLog::add_pushed(Window window, size_t offset, Bytes data, Loan& loan,
                                 const std::function<Link::Push()>& push) {
  assert(!full() && !data.empty());
  auto pieces = std::make_unique<LentPayload>(end_, data, kPieceSize);
  Piece piece{.window = window, .offset = offset};
  FrameBlock* const block = block_for((pieces->end - end_) * size_in_stream(bytes_of(piece), {}));
  if (const Link::Push result = push(); result != Link::Push::kTaken) return result;
  for (; end_ < pieces->end; piece.offset += kPieceSize) {
    block->append(bytes_of(piece), {});
    count_appended();
  }
  lent_bytes_ += data.size();
  loan.add(lent_.push_back(std::move(pieces)));
  return Link::Push::kTaken;
}

void ReplayLog::acknowledge(uint64_t count) noexcept {
  assert(acknowledged_ <= count && count <= end_);
  acknowledged_ = count;
  while (!lent_.empty() && lent_.front().end <= count) lent_bytes_ -= lent_.pop_front()->size;

  auto kept = segments_.begin();
  for (; kept != segments_.end() && (kept + 1 == segments_.end() ? end_ : kept[1].first) <= count; ++kept) {
    block_bytes_ -= kept->block->capacity();
    // A connection that still refers to the block has not written it yet.
    if (kept->block->use_count() > 1 || spare_.size() == spare_.capacity()) continue;
    kept->block->clear();
    spare_.push_back(std::move(kept->block));
  }
  segments_.erase(segments_.begin(), kept);
  if (segments_.empty()) tail_ = nullptr;
}

uint64_t ReplayLog::walk(uint64_t first, const std::function<bool(uint64_t, Bytes, Bytes)>& step) const {
  for (auto segment = segments_.begin(); segment != segments_.end(); ++segment) {
    if (segment + 1 != segments_.end() && segment[1].first <= first) continue;
    uint64_t number = segment->first;
    for (Bytes rest = segment->block->bytes(); !rest.empty(); ++number) {
      const auto prefix = load<FramePrefix>(rest.data());
      const Bytes header = rest.subspan(sizeof prefix, prefix.header_size);
      const Bytes payload = rest.subspan(sizeof prefix + header.size(), prefix.payload_size);
      if (number >= first && !step(number, header, payload)) return number;
      rest = rest.subspan(size_in_stream(header, payload));
    }
  }
  return end_;
}

uint64_t ReplayLog::replay(uint64_t first, const Visitor& send) const {
  assert(acknowledged_ <= first && first <= end_);
  auto lent = lent_.begin();
  return walk(first, [&](uint64_t number, Bytes header, Bytes payload) {
    while (lent != lent_.end() && lent->end <= number) ++lent;
    return send(header, lent != lent_.end() && lent->first <= number ? lent->part_of(number) : payload);
  });
}

void ReplayLog::visit_unacknowledged(const std::function<void(Bytes)>& visitor) const {
  walk(acknowledged_, [&](uint64_t /*number*/, Bytes header, Bytes /*payload*/) {
    if (is_users(header)) visitor(header);
    return true;
  });
}

}  // namespace weft::resume
