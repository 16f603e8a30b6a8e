// The units in which rounding bounds are written. docs/exactness.md says what they must cover.
#pragma once

namespace nearkin {

constexpr float kInfinity = __builtin_inff();

// The relative error of one rounding, and the smallest normal numbers, which bound an underflow.
constexpr float kFloatRounding = 0x1p-24f, kSmallestFloat = 0x1p-126f;
constexpr double kDoubleRounding = 0x1p-53, kSmallestDouble = 0x1p-1022;

// Factors that outweigh the few float32 roundings of one short formula.
constexpr float kFloatUp = 1 + 4 * kFloatRounding, kFloatDown = 1 - 4 * kFloatRounding;

// The largest power of two in float32.
constexpr float kLargestFloat = 0x1p127f;

// A float32 that is no smaller than the non-negative value.
static inline float rounded_up(double value) {
  return value < kLargestFloat ? static_cast<float>(value * kFloatUp + kSmallestFloat) : kInfinity;
}

// The same for a value of either sign.
static inline float signed_rounded_up(double value) {
  if (value >= 0) return rounded_up(value);
  return value > -kLargestFloat ? static_cast<float>(value * kFloatDown + kSmallestFloat)
                                : -kLargestFloat;
}

// Rounds a float32, or a vector of them, to the nearest whole number. Magnitudes are below 2^22.
template <class V>
static inline V nearest_whole(V value) {
  constexpr float kNoFraction = 0x1.8p23f;
  return (value + kNoFraction) - kNoFraction;
}

}  // namespace nearkin
