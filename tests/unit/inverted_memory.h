#pragma once

#include <algorithm>
#include <string>

#include "engine/memory/descriptor.h"

namespace weft {

// A kind of memory that stores every bit inverted, so that a copy which ignores the descriptor shows.
class InvertedMemory final : public MemoryKind {
 public:
  static MemoryDescriptor descriptor() {
    static const InvertedMemory kKind;
    return MemoryDescriptor::enrol(kKind);
  }

  // What this memory holds after `text` was copied in.
  static std::string stored(std::string text) {
    for (char& letter : text) letter = static_cast<char>(~letter);
    return text;
  }

  void copy_in(void* to, Bytes from) const noexcept override {
    std::transform(from.begin(), from.end(), static_cast<std::byte*>(to),
                   [](std::byte bits) { return ~bits; });
  }
  void copy_out(MutableBytes to, const void* from) const noexcept override {
    copy_in(to.data(), bytes_at(from, to.size()));
  }
};

}  // namespace weft
