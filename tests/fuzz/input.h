#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "require.h"
#include "transport/link.h"

namespace weft::fuzz {

// The fuzzer's bytes, read from the front. Past the end there are zeros.
class Input {
 public:
  explicit Input(Bytes bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }

  Bytes bytes(size_t most = SIZE_MAX) {
    const Bytes taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  void fill(MutableBytes to) {
    const Bytes taken = bytes(to.size());
    std::fill(std::copy(taken.begin(), taken.end(), to.begin()), to.end(), std::byte{});
  }
  template <class T>
  T take() {
    T value;
    fill(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  uint8_t byte() { return take<uint8_t>(); }
  bool flag() { return byte() % 2 != 0; }
  // Small numbers cost one byte and any other is within reach, so that fields often agree with each other.
  uint64_t number() {
    const uint8_t first = byte();
    if (first < 0xf0) return first;
    return first < 0xf8 ? take<uint16_t>() : first < 0xfc ? take<uint32_t>() : take<uint64_t>();
  }
  std::string_view text() {
    const Bytes taken = bytes();
    return {reinterpret_cast<const char*>(taken.data()), taken.size()};
  }

 private:
  Bytes rest_;
};

// A header of any legal size, in an allocation of exactly that size.
inline std::vector<std::byte> raw_header(Input& input) {
  std::vector<std::byte> header(8 + input.byte() % (kMaxHeader / 8) * 8);
  input.fill(header);
  return header;
}

// Each target defines this. It returns normally whatever the input.
void run(Input input);

}  // namespace weft::fuzz
