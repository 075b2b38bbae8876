// The 16- and 8-bit floating-point formats.
#pragma once

#include <bit>
#include <cstdint>

namespace weft {

// Computes by way of float, which is so much wider that rounding twice gives the correctly rounded result.
// A format without infinities spends only its last code on NaN, and overflows to that.
template <class Bits, int kExponentBits, bool kHasInfinity = true>
class SmallFloat {
 public:
  SmallFloat() = default;
  // Rounds to nearest, ties to even.
  explicit SmallFloat(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    bits_ = static_cast<Bits>(((wide >> 31) << kSignShift) | narrow(wide & ~kFloatSign));
  }

  operator float() const {  // NOLINT(google-explicit-constructor)
    return std::bit_cast<float>((uint32_t{bits_} >> kSignShift << 31) | widen(bits_ & kNan));
  }

 private:
  static constexpr int kSignShift = 8 * sizeof(Bits) - 1;
  static constexpr int kMantissaBits = kSignShift - kExponentBits;
  static constexpr int kDroppedBits = 23 - kMantissaBits;
  static constexpr uint32_t kNan = (1U << kSignShift) - 1;
  static constexpr uint32_t kOverflow = kHasInfinity ? kNan >> kMantissaBits << kMantissaBits : kNan;

  static constexpr uint32_t kFloatSign = 1U << 31;
  static constexpr uint32_t kFloatInfinity = 0xFFU << 23;
  static constexpr uint32_t kFloatNan = kFloatInfinity | (1U << 22);
  // What turns our exponent into a float's. With none, a float's subnormal numbers are ours too.
  static constexpr uint32_t kRebias = (128U - (1U << (kExponentBits - 1))) << 23;
  static constexpr uint32_t kSmallestNormal = kRebias + (1U << 23);
  // Floats from here on are spaced like our subnormal numbers, so adding it makes the processor round.
  static constexpr uint32_t kSubnormalGrid = kSmallestNormal + (uint32_t{kDroppedBits} << 23);

  static float as_float(uint32_t bits) { return std::bit_cast<float>(bits); }

  static uint32_t narrow(uint32_t magnitude) {
    if (magnitude > kFloatInfinity) return kNan;
    if (kRebias != 0 && magnitude < kSmallestNormal) {
      return std::bit_cast<uint32_t>(as_float(magnitude) + as_float(kSubnormalGrid)) - kSubnormalGrid;
    }
    const uint32_t odd = (magnitude >> kDroppedBits) & 1;
    const uint32_t rounded = (magnitude - kRebias + (1U << (kDroppedBits - 1)) - 1 + odd) >> kDroppedBits;
    return rounded < kOverflow ? rounded : kOverflow;
  }

  static uint32_t widen(uint32_t magnitude) {
    if (magnitude >= kOverflow) return kHasInfinity && magnitude == kOverflow ? kFloatInfinity : kFloatNan;
    if (kRebias != 0 && magnitude >> kMantissaBits == 0) {
      return std::bit_cast<uint32_t>(as_float(kSubnormalGrid + magnitude) - as_float(kSubnormalGrid));
    }
    return (magnitude << kDroppedBits) + kRebias;
  }

  Bits bits_;
};

using Float16 = SmallFloat<uint16_t, 5>;
using BrainFloat16 = SmallFloat<uint16_t, 8>;
using Float8E4M3 = SmallFloat<uint8_t, 4, false>;
using Float8E5M2 = SmallFloat<uint8_t, 5>;

}  // namespace weft
