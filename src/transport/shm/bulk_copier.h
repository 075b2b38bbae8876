#pragma once

#include <bit>

#include "base/bytes.h"
#include "transport/shm/chooser.h"
#include "transport/thresholds.h"

namespace weft::shm {

// Copies payloads into the bulk area. Between processors that share no cache, taking each line back from the
// reader can be seven times slower than storing past the caches; between neighbours it is much the faster.
class BulkCopier {
 public:
  // `to` starts a cache line. The bytes are visible before any later store is.
  void copy(std::byte* to, Bytes from) noexcept {
    from.size() < kShortestWithChoice ? copy_bytes(to, from) : copy_by_choice(to, from);
  }

 private:
  // A shorter one would lose more by waiting for memory than it could gain.
  static constexpr size_t kShortestWithChoice = 4 * kKiB;

  void copy_by_choice(std::byte* to, Bytes from) noexcept;

  // One for each doubling of the size, since the ways differ in their fixed cost too.
  std::array<Chooser<1, 6>, std::bit_width(kShmTraits.max_payload / kShortestWithChoice)> choosers_;
};

}  // namespace weft::shm
