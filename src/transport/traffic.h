#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace weft {

struct Traffic {
  std::string_view transport;
  uint64_t sent = 0;
  uint64_t received = 0;
};

// Bytes that this process moved over links that no longer exist.
std::array<Traffic, 4> past_traffic();
void add_past_traffic(std::string_view transport, uint64_t sent, uint64_t received) noexcept;

}  // namespace weft
