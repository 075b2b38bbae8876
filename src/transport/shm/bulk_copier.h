#pragma once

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
    Choosers::has_choice(from.size()) ? copy_by_choice(to, from) : copy_bytes(to, from);
  }
  void on_pages_released() { touched_until_ = nullptr; }

 private:
  // A copy under 4 KiB would lose more by waiting for memory than it could gain.
  using Choosers = ChoosersBySize<Chooser<1, 6>, 4 * kKiB, kShmTraits.max_payload>;

  void copy_by_choice(std::byte* to, Bytes from) noexcept;

  Choosers choosers_;
  // The area is used from its start, and may have no pages yet from here on.
  const std::byte* touched_until_ = nullptr;
};

}  // namespace weft::shm
