// Reading a peer's memory while that peer is not running. Only a link between two processes of one host has
// it.
#pragma once

#include <functional>
#include <memory>

#include "base/bytes.h"

namespace weft {

// Names memory that the other end of a link has exposed or offered.
struct Window {
  uint64_t address;
  uint64_t key;
};

// Lets the peer pull a send's data, from its end towards its start. Once the offer has been taken back or
// destroyed, nothing that the peer reads from the buffer counts.
class SourceOffer {
 public:
  struct Remainder {
    // The peer lacks the bytes before this.
    size_t end;
    // It may be copying some of them just now. They must then reach it in frames, which it takes afterwards.
    bool being_pulled;
  };

  virtual ~SourceOffer() = default;

  [[nodiscard]] virtual Window window() const = 0;
  // Later calls give the same answer.
  virtual Remainder take_back() noexcept = 0;
};

// A region of host memory that peers may read.
struct RegionView {
  uint64_t key;
  // The address by which peers know the first byte.
  uint64_t base;
  Bytes memory;
};

// Once this has been destroyed, nothing that the peer reads from the region counts.
class SharedRegion {
 public:
  virtual ~SharedRegion() = default;
};

class DirectReads {
 public:
  // For the owner of the memory. Either is null if there is no room for one more.
  virtual std::unique_ptr<SourceOffer> offer(Bytes source) = 0;
  virtual std::unique_ptr<SharedRegion> share(const RegionView& region) = 0;
  // Whether this process has an offer open, on any link.
  [[nodiscard]] virtual bool is_offering() const = 0;

  // Copies `missing` from `offset` on. It starts where the offered source does. After false, all of it will
  // have to come from the sender.
  virtual bool pull(Window source, MutableBytes missing, size_t offset) noexcept = 0;
  // False unless the peer shares a region with that key which holds the whole range. `to` is then undefined.
  virtual bool read(uint64_t key, uint64_t address, MutableBytes to) noexcept = 0;
  // Whether `test` holds for the header of each frame of ours that the peer has yet to act on.
  virtual bool all_untaken_frames(const std::function<bool(Bytes header)>& test) const = 0;

 protected:
  ~DirectReads() = default;
};

}  // namespace weft
