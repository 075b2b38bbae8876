#pragma once

#include <algorithm>
#include <cstdint>

namespace weft {

// Rations a short cut that pays only if a program or a peer behaves in a certain way. Each loss in a row
// doubles the number of chances that are let pass, and one win ends that.
class Bet {
 public:
  // For each chance. After true, settle() is to follow.
  bool take() {
    if (to_skip_ == 0) return true;
    --to_skip_;
    return false;
  }
  void settle(bool won) { to_skip_ = backoff_ = won ? 0 : std::min(2 * backoff_ + 1, kMostSkipped); }

 private:
  static constexpr int kMostSkipped = 63;

  uint8_t backoff_ = 0;
  uint8_t to_skip_ = 0;
};

}  // namespace weft
