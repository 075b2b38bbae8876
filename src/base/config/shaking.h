// The randomness behind FI_WEFT_SHAKE.
#pragma once

#include <cstdint>
#include <optional>

namespace weft {

// SplitMix64: the same seed gives the same numbers on every platform.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t below(uint64_t limit) {
    uint64_t word = state_ += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return (word ^ word >> 31) % limit;
  }
  bool one_in(uint64_t times) { return below(times) == 0; }

 private:
  uint64_t state_;
};

// Dice for the next object that is to be shaken, or none if the setting is off. They depend on the seed and
// on how many were handed out before.
std::optional<Dice> shaking_dice();

}  // namespace weft
