// The two kinds of bound on a node's children, for one query.
#pragma once

#include "simd/metric/norms.hpp"

namespace nearkin {
namespace {

// For a vector of children: powered sums that none of their rows is below, and keys that say which
// to visit first.
struct ChildSums {
  Floats lower;
  Floats key;
};

// To the nearest point of each box.
template <class Arithmetic>
NEARKIN_INLINE ChildSums box_sums(Arithmetic powers, const float* bounds, const float* query,
                                  size_t columns) {
  Floats sums = {};
  for (size_t c = 0; c < columns; ++c, bounds += 2 * kFanOut) {
    const Floats value = splat(query[c]);
    const Floats nearest =
        lesser(greater(value, load<Floats>(bounds)), load<Floats>(bounds + kFanOut));
    sums = powers.add(sums, nearest - value);
  }
  return {sums, sums};
}

// By the triangle inequality: the distance to each centre, rounded down, less the radius. Balls
// overlap, so many bounds are 0 and the centres give the order.
template <class Arithmetic>
NEARKIN_APART ChildSums ball_sums(Arithmetic powers, const float* bounds, const float* query,
                                  size_t columns) {
  Floats sums = {};
  for (size_t c = 0; c < columns; ++c, bounds += kFanOut) {
    sums = powers.add(sums, load<Floats>(bounds) - query[c]);
  }
  sums = lesser(sums, splat(kLargestFloat / 2));
  const auto shrink = static_cast<float>(kFloatDown / powers.growth(columns));
  Floats lower = greater(sums * shrink - static_cast<float>(powers.underflow(columns)), Floats{});
  if constexpr (Arithmetic::kHasVectorRoot) {
    lower = powers.add(Floats{},
                       greater(powers.root(lower) * kFloatDown - load<Floats>(bounds), Floats{}));
  } else {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const double gap = powers.root(double{lower[lane]}) * kFloatDown - bounds[lane];
      lower[lane] = static_cast<float>(powers.raise(greater(gap, 0.0)));
    }
  }
  return {lower, sums};
}

}  // namespace
}  // namespace nearkin
