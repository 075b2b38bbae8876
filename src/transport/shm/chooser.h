#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace weft::shm {

// Chooses between the usual way to do some work and an alternative, by trying both now and then. Which is
// faster depends on what caches two processors share. No system call says that, least of all in a virtual
// machine that is moved about.
//
// A trial takes `kLeg` turns in a row by each way, and compares the best of each.
template <int kLeg, int kPauseInDoubt>
class Chooser {
 public:
  [[nodiscard]] bool in_trial() const { return until_verdict_ <= 2 * kLeg; }
  [[nodiscard]] bool picks_alternative() const {
    return in_trial() ? until_verdict_ <= kLeg : votes_ > kMostVotes / 2;
  }

  // One of these ends each turn: the second, if it was in a trial.
  void pass() { --until_verdict_; }
  void report(float cost) {
    float& least = least_cost_[picks_alternative()];
    least = until_verdict_ % kLeg == 0 ? cost : std::min(least, cost);
    if (--until_verdict_ != 0) return;
    votes_ = std::clamp(votes_ + (least_cost_[1] < least_cost_[0] ? 1 : -1), 0, kMostVotes);
    until_verdict_ = 2 * kLeg + (votes_ == 0 || votes_ == kMostVotes ? kPauseWhenSure : kPauseInDoubt);
  }

 private:
  // So that one trial which an interrupt spoils changes nothing.
  static constexpr int kMostVotes = 3;
  // A turn by the wrong way can cost as much as seven by the right one.
  static constexpr int kPauseWhenSure = 256;

  std::array<float, 2> least_cost_{};
  uint16_t until_verdict_ = 2 * kLeg + kPauseInDoubt;
  // For the alternative.
  uint8_t votes_ = 1;
};

}  // namespace weft::shm
