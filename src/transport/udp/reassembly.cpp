#include "transport/udp/reassembly.h"

namespace weft::udp {
namespace {

// A piece that would open one more gap is dropped, and comes again.
constexpr size_t kMostGaps = 1024;

}  // namespace

Delivery Reassembly::add(uint64_t offset, Bytes piece) {
  const uint64_t end = offset + piece.size();
  if (end <= received_) return {};
  if (offset > received_) {
    hold(offset, piece);
    return {};
  }
  const Bytes fresh = piece.last(end - std::exchange(received_, end));
  if (held_.empty()) return {fresh};

  auto range = held_.begin();
  for (; range != held_.end() && range->begin <= end; ++range) received_ = std::max(end, range->end);
  held_.erase(held_.begin(), range);
  const auto freed = ring_.read(end, received_ - end);
  return {fresh, freed[0], freed[1]};
}

void Reassembly::hold(uint64_t offset, Bytes piece) {
  Range added{offset, offset + piece.size()};
  const auto first =
      std::partition_point(held_.begin(), held_.end(), [&](Range range) { return range.end < added.begin; });
  const auto last =
      std::partition_point(first, held_.end(), [&](Range range) { return range.begin <= added.end; });
  if (first == last && held_.size() == kMostGaps) return;

  ring_.cover(received_, added.end);
  ring_.write(offset, piece);
  if (first != last) added = {std::min(added.begin, first->begin), std::max(added.end, std::prev(last)->end)};
  held_.insert(held_.erase(first, last), added);
}

}  // namespace weft::udp
