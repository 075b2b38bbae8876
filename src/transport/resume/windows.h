// Direct access on a link that changes connections.
#pragma once

#include <algorithm>

#include "transport/link.h"
#include "transport/resume/wire.h"

namespace weft::resume {

// The buffers that a session has exposed. The peer's device can write to one only over the connection through
// which it was exposed, so the upper half of a window's key names that connection's epoch. What a break has
// cut off comes again in pieces, which find their buffer here.
class Windows {
 public:
  // The window as the connection with `epoch` knows it, unless it is another connection's.
  static std::optional<Window> on_connection(Window window, uint32_t epoch) {
    if (window.key >> kEpochShift != epoch) return std::nullopt;
    return Window{window.address, static_cast<uint32_t>(window.key)};
  }

  // `exposure` is that of `buffer` through the connection with `epoch`.
  std::unique_ptr<Exposure> add(std::unique_ptr<Exposure> exposure, MutableBytes buffer, uint32_t epoch) {
    assert(exposure->window().key >> kEpochShift == 0);
    auto entry = std::make_unique<Entry>(std::move(exposure), buffer, epoch);
    entries_.push_back(*entry);
    return entry;
  }

  // A piece for a buffer that has been withdrawn is dropped.
  void place(const Piece& piece, Bytes payload) {
    const auto entry = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& candidate) {
      return candidate.window().key == piece.window.key && candidate.window().address == piece.window.address;
    });
    if (entry == entries_.end()) return;
    const MutableBytes buffer = entry->buffer;
    if (piece.offset > buffer.size() || payload.size() > buffer.size() - piece.offset)
      fail(FI_EPROTO, "it wrote past the end of a window of {} bytes", buffer.size());
    copy_bytes(buffer.data() + piece.offset, payload);
    // The next piece is probably for the same.
    entries_.splice(entries_.begin(), entries_, entry);
  }

 private:
  static constexpr int kEpochShift = 32;

  struct Entry final : Exposure, Listed<> {
    Entry(std::unique_ptr<Exposure> exposure, MutableBytes buffer, uint64_t epoch)
        : Exposure({exposure->window().address, exposure->window().key | epoch << kEpochShift}),
          inner(std::move(exposure)),
          buffer(buffer) {}
    void on_filled() override { inner->on_filled(); }

    std::unique_ptr<Exposure> inner;
    MutableBytes buffer;
  };

  List<Entry> entries_;
};

}  // namespace weft::resume
