#include "weft/job/rank_ranges.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace weft::tools {
namespace {

// A shorter run reads better in full.
constexpr size_t kShortestStridedRun = 5;

// How many of the first ranks are equally far apart.
size_t evenly_spaced(std::span<const uint32_t> ranks) {
  size_t length = std::min<size_t>(ranks.size(), 2);
  while (length < ranks.size() && ranks[length] - ranks[length - 1] == ranks[1] - ranks[0]) ++length;
  return length;
}

}  // namespace

std::string rank_ranges(std::vector<uint32_t> ranks, size_t most_ranges) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());

  std::string text;
  std::span<const uint32_t> rest = ranks;
  for (size_t ranges = 0; !rest.empty() && ranges < most_ranges; ++ranges) {
    size_t length = evenly_spaced(rest);
    text += fmt::format("{}{}", text.empty() ? "" : ", ", rest[0]);
    if (length > 1 && rest[1] == rest[0] + 1) {
      text += fmt::format("-{}", rest[length - 1]);
    } else if (length >= kShortestStridedRun) {
      text += fmt::format(", {}, ..., {}", rest[1], rest[length - 1]);
    } else {
      length = 1;
    }
    rest = rest.subspan(length);
  }
  return rest.empty() ? text : fmt::format("{} and {} more", text, rest.size());
}

}  // namespace weft::tools
