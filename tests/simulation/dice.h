#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

namespace weft::simulation {

// The only source of chance. It is SplitMix64, so a seed means the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  size_t below(size_t limit) { return next() % limit; }
  size_t up_to(size_t most) { return below(most + 1); }
  bool one_in(size_t chances) { return below(chances) == 0; }

  template <class T = size_t>
  T pick(std::initializer_list<std::type_identity_t<T>> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  uint64_t state_;
};

}  // namespace weft::simulation
