#pragma once

#include <optional>

#include "engine/wire/frames.h"

namespace weft {

// The sending side of a transfer that takes several frames, or goes by direct access.
class ChunkSender {
 public:
  ChunkSender() = default;
  ChunkSender(size_t size, std::optional<Window> window) : size_(size), window_(window) {}

  // Sends until it is done, which it returns, or until the link or `allowance` has no more room. Each
  // chunk has `base`; the last has `last_flags` as well.
  template <class Memory>
  bool pump(Link& link, const Memory& source, wire::BaseHeader base, uint8_t last_flags,
            ptrdiff_t& allowance) {
    while (window_ && moved_ < size_) {
      if (allowance <= 0) return false;
      const Bytes run = source.run(moved_, std::min(size_ - moved_, link.traits().max_push));
      const Link::Push result = link.push(*window_, moved_, run);
      if (result == Link::Push::kNoRoom) return false;
      if (result == Link::Push::kImpossible) break;
      moved_ += run.size();
      placed_ += run.size();
      pushed_ = true;
      link.count_direct(run.size(), 0);
      if (!link.traits().pushes_by_device) allowance -= static_cast<ptrdiff_t>(run.size());
    }
    window_.reset();
    for (bool last = false; !last;) {
      if (allowance <= 0) return false;
      const Bytes run = source.run(moved_, std::min(size_ - moved_, link.traits().max_payload));
      last = moved_ + run.size() == size_;
      if (last) base.flags |= wire::kLast | last_flags;
      if (!link.send(bytes_of(wire::Chunk{base, placed_}), run, false)) return false;
      placed_ = 0;
      moved_ += run.size();
      allowance -= static_cast<ptrdiff_t>(run.size());
    }
    return true;
  }

  // Whether the link may be reading the source behind our back.
  [[nodiscard]] bool direct() const { return window_ || pushed_; }
  [[nodiscard]] size_t moved() const { return moved_; }

 private:
  size_t size_ = 0;
  size_t moved_ = 0;
  // Pushed, but not yet reported in a chunk.
  size_t placed_ = 0;
  std::optional<Window> window_;
  bool pushed_ = false;
};

}  // namespace weft
