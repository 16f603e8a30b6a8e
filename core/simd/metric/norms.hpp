// Powered sums in float32, and the limit above which such a sum proves a row too far.
#pragma once

#include "simd/metric/embed.hpp"

namespace nearkin {
namespace {

// The relative error of approximate_power stays below this: the two series are cut off at 2e-6 (of
// the logarithm) and 4e-6, and an exponent of up to 127 is rounded a few times at 8e-6.
constexpr double kPowerError = 0x1p-12;

// base^p as 2^(p log2 base), kept within float32's normal range.
NEARKIN_INLINE Floats approximate_power(Floats base, float p) {
  constexpr int32_t kRootHalf = 0x3f3504f3;
  constexpr float kLn2 = 0.69314718f;
  const Ints exponent = (bits_as<Ints>(base) - kRootHalf) >> 23;
  const Floats mantissa = bits_as<Floats>(bits_as<Ints>(base) - exponent * (1 << 23));
  const Floats t = (mantissa - 1) / (mantissa + 1), t2 = t * t;
  Floats series = multiply_add(t2, splat(2 / (5 * kLn2)), splat(2 / (3 * kLn2)));
  series = multiply_add(t2, series, splat(2 / kLn2));
  const Floats log2 = multiply_add(t, series, to_floats(exponent));

  const Floats z = lesser(greater(log2 * p, splat(-125.0f)), splat(127.0f));
  const Floats whole = nearest_whole(z), f = (z - whole) * kLn2;
  Floats power = multiply_add(f, splat(1.0f / 120), splat(1.0f / 24));
  power = multiply_add(f, power, splat(1.0f / 6));
  power = multiply_add(f, power, splat(0.5f));
  power = multiply_add(f, power, splat(1.0f));
  power = multiply_add(f, power, splat(1.0f));
  return bits_as<Floats>(bits_as<Ints>(power) + __builtin_convertvector(whole, Ints) * (1 << 23));
}

// One norm's arithmetic. kHalves fixes 2p at compile time for the common cases of Norm::halves.
template <Norm kNorm, int kHalves = 0>
struct Powers {
  static constexpr bool kSimple = kNorm == Norm::l1 || kNorm == Norm::largest;
  static constexpr bool kHasVectorRoot = kSimple || kNorm == Norm::l2;
  double p;

  // Takes one more column's difference into the sums.
  NEARKIN_INLINE Floats add(Floats sums, Floats difference) const {
    if constexpr (kNorm == Norm::l2) return multiply_add(difference, difference, sums);
    const Floats gap = magnitude(difference);
    if constexpr (kNorm == Norm::l1) return sums + gap;
    if constexpr (kNorm == Norm::largest) return greater(sums, gap);
    if constexpr (kHalves == 3) return multiply_add(gap, square_root(gap), sums);
    if constexpr (kHalves == 6) return multiply_add(gap, gap * gap, sums);
    if constexpr (kNorm == Norm::halves) {
      return sums + multiplied_power(gap, static_cast<int>(2 * p));
    }
    return sums + approximate_power(gap, static_cast<float>(p));
  }

  NEARKIN_INLINE double raise(double distance) const {
    if constexpr (kHalves > 0) return multiplied_power(distance, kHalves);
    return kSimple             ? distance
           : kNorm == Norm::l2 ? distance * distance
                               : __builtin_pow(distance, p);
  }

  NEARKIN_INLINE double root(double sum) const {
    return kSimple ? sum : kNorm == Norm::l2 ? square_root(sum) : __builtin_pow(sum, 1 / p);
  }

  NEARKIN_INLINE Floats root(Floats sums) const { return kSimple ? sums : square_root(sums); }

  // A computed sum is at most the true one times this, plus underflow(columns).
  double growth(size_t columns) const {
    const double roundings = static_cast<double>(kNorm == Norm::largest ? 0 : columns) + 2 * p + 2;
    return 1 + roundings * (1.0625 * kFloatRounding) * (1 + roundings * kFloatRounding) +
           (kNorm == Norm::real ? kPowerError : 0);
  }

  static double underflow(size_t columns) {
    return static_cast<double>(columns) * 4 * kSmallestFloat;
  }
};

// Calls use(powers) with the arithmetic of the space's norm.
template <class Use>
void with_powers(const Space& space, Use use) {
  switch (space.norm) {
    case Norm::l1:
      return use(Powers<Norm::l1>{1});
    case Norm::l2:
      return use(Powers<Norm::l2>{2});
    case Norm::largest:
      return use(Powers<Norm::largest>{1});
    case Norm::halves:
      if constexpr (kSpecialised) {
        if (space.p == 1.5) return use(Powers<Norm::halves, 3>{1.5});
      }
      if (space.p == 3) return use(Powers<Norm::halves, 6>{3});
      return use(Powers<Norm::halves>{space.p});
    case Norm::real:
      return use(Powers<Norm::real>{space.p});
  }
}

// The reduced distance of trees and the float screen: one query's float32 sums in one frame.
//
// Each coordinate is off by at most 2^-24 of itself, and a row's is at most the query's plus their
// difference. So a difference d is off by 2^-24 |d| plus `coordinate_error`: 2^-23 of the query's
// coordinate, and `grain` where the rows were also rounded to whole numbers. For p >= 1 the norm of
// those errors adds to the distance (Minkowski's inequality). For p < 1 their powers add to the
// sum, as (a + b)^p <= a^p + b^p. The same holds with the row's coordinate in place of the query's,
// and each of these errors is as large downward as upward.
template <class Arithmetic>
struct PoweredSum {
  Arithmetic powers;
  const Dataset* data;
  double growth;
  double root_of_columns;
  double scale;
  double coordinate_error;  // added to the distance
  double padding;           // added to the sum
  double slack;             // by which a true distance may exceed its proxy distance

  NEARKIN_INLINE void prepare(const Frame& frame, const float* query, size_t columns,
                              double grain) {
    prepare_by(frame, [&](size_t c) { return magnitude(query[c]); }, columns, grain);
  }

  // size_of(column) is at least the magnitude of the query's coordinate, or of every row's.
  template <class SizeOf>
  NEARKIN_INLINE void prepare_by(const Frame& frame, SizeOf size_of, size_t columns, double grain) {
    scale = frame.scale;
    coordinate_error = 0;
    padding = powers.underflow(columns);
    constexpr double kShare = 2.01 * kFloatRounding, kUnderflow = 64.0 * kSmallestFloat;
    const auto error_of = [&](size_t c) { return kShare * size_of(c) + kUnderflow; };
    if (powers.p >= 1) {
      for (size_t c = 0; c < columns; ++c) coordinate_error += error_of(c);
      if (grain > 0) coordinate_error += grain * root_of_columns;
    } else {
      for (size_t c = 0; c < columns; ++c) padding += powers.raise(error_of(c) + grain);
    }
    slack = coordinate_error + 2 * proxy_radius(*data, 0) * scale;
  }

  NEARKIN_INLINE float limit_at(double radius) const {
    return rounded_up((powers.raise(radius * kFloatUp + coordinate_error) + padding) * growth);
  }

  // Proven: a row whose sum is above this is farther than `distance`.
  NEARKIN_INLINE float limit(double distance) const {
    return limit_at(proxy_radius(*data, distance) * scale);
  }

  // No less than that, for each of some Euclidean distances.
  NEARKIN_INLINE Doubles limits(Doubles distances) const {
    const Doubles radii =
        (distances + kSmallestDouble) * scale * double{kFloatUp} + coordinate_error;
    return (radii * radii + padding) * (growth * kFloatUp * kFloatUp) + 2.0 * kSmallestFloat;
  }

  // Proven, in a frame that keeps distances and whose rows are within half its clamp: a row whose
  // sum is at most this is within `distance`. A clamped query is farther from every row than the
  // radius is allowed to be.
  NEARKIN_INLINE float inner_limit(double distance, const Frame& frame) const {
    const double reach = lesser(inner_proxy_radius(*data, distance) * scale, frame.farthest / 4);
    const double radius = reach * kFloatDown - coordinate_error;
    if (!(radius > 0)) return -1;
    const double sum = (powers.raise(radius) - padding) / (growth * growth) * kFloatDown;
    return sum > kSmallestFloat ? static_cast<float>(lesser<double>(sum, kLargestFloat / 4)) : -1;
  }

  // Expected: the limit of the true distance of a row whose sum is this.
  NEARKIN_INLINE float expected_limit(float sum) const {
    const double radius = powers.root((sum + padding) * growth) * data->space.reach;
    return limit_at(radius * kFloatUp + slack);
  }
};

template <class Arithmetic>
PoweredSum<Arithmetic> make_powered_sum(const Dataset& data, Arithmetic powers) {
  const size_t columns = data.rows.columns;
  return {powers, &data, powers.growth(columns), powers.root(static_cast<double>(columns)), 0, 0,
          0,      0};
}

}  // namespace
}  // namespace nearkin
