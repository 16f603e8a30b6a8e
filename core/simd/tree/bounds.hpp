// The two kinds of bound on a node's children, for one query.
#pragma once

#include "simd/tree/queries.hpp"

namespace nearkin {
namespace {

constexpr size_t kNodeVectors = kFanOut / kLanes;
static_assert(kNodeVectors == 1 || kNodeVectors == 2, "a node's children fill whole vectors");

constexpr int32_t kSlotBits = kFanOut - 1;

NEARKIN_INLINE Ints filled(const Node& node, size_t vector) {
  return load<Ints>(node.size + vector * kLanes) != 0;
}

// The key's bits with the slot in place of the lowest three, so that the least names its child.
NEARKIN_INLINE Ints slot_keys(Floats keys, Ints present, size_t vector) {
  const Ints slots = lane_numbers() + static_cast<int32_t>(vector * kLanes);
  return (bits_as<Ints>(keys) & ~kSlotBits) | slots | (~present & INT32_MAX);
}

NEARKIN_INLINE int32_t take_least(Ints (&keys)[kNodeVectors]) {
  const Ints least = across_lanes(lesser(keys[0], keys[kNodeVectors - 1]),
                                  [](Ints a, Ints b) { return lesser(a, b); });
  for (Ints& vector : keys) vector |= (vector == least) & INT32_MAX;
  return least[0];
}

// For a vector of children: powered sums that none of their rows is below, and keys that say which
// to visit first.
struct ChildSums {
  Floats lower;
  Floats key;
};

// To the nearest point of each box.
template <bool kWraps, class Arithmetic>
NEARKIN_INLINE ChildSums box_sums(Arithmetic powers, const float* bounds, ProxyQuery query,
                                  size_t columns) {
  Floats sums = {};
  for (size_t c = 0; c < columns; ++c, bounds += 2 * kFanOut) {
    const Floats low = load<Floats>(bounds), high = load<Floats>(bounds + kFanOut);
    const auto from = [&](float value) { return lesser(greater(splat(value), low), high) - value; };
    Floats gap = from(query.point[c]);
    if constexpr (kWraps) gap = lesser(magnitude(gap), magnitude(from(query.image[c])));
    sums = powers.add(sums, gap);
  }
  return {sums, sums};
}

// To the farthest corner of each box.
template <bool kWraps, class Arithmetic>
NEARKIN_INLINE Floats box_upper_sums(Arithmetic powers, const float* bounds, ProxyQuery query,
                                     size_t columns) {
  Floats sums = {};
  for (size_t c = 0; c < columns; ++c, bounds += 2 * kFanOut) {
    const Floats low = load<Floats>(bounds), high = load<Floats>(bounds + kFanOut);
    const auto from = [&](float value) { return greater(value - low, high - value); };
    Floats gap = from(query.point[c]);
    if constexpr (kWraps) gap = lesser(gap, from(query.image[c]));
    sums = powers.add(sums, gap);
  }
  return sums;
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

// The distance to each centre, rounded up, plus the radius. It takes the keys of `ball_sums`, whose
// cap is above every inner limit.
template <class Arithmetic>
NEARKIN_APART Floats ball_upper_sums(Arithmetic powers, const float* bounds, Floats keys,
                                     size_t columns) {
  const Floats radii = load<Floats>(bounds + columns * kFanOut);
  const double growth = powers.growth(columns);
  Floats upper =
      (keys + static_cast<float>(powers.underflow(columns))) * rounded_up(growth * growth);
  if constexpr (Arithmetic::kHasVectorRoot) {
    return powers.add(Floats{}, (powers.root(upper) * kFloatUp + radii) * kFloatUp);
  }
  for (size_t lane = 0; lane < kLanes; ++lane) {
    upper[lane] =
        rounded_up(powers.raise(powers.root(double{upper[lane]}) * kFloatUp + radii[lane]));
  }
  return upper;
}

template <class Arithmetic>
NEARKIN_INLINE ChildSums child_sums(Arithmetic powers, Bound bound, const float* bounds,
                                    ProxyQuery query, size_t columns) {
  if (bound == Bound::ball) return ball_sums(powers, bounds, query.point, columns);
  return query.image ? box_sums<true>(powers, bounds, query, columns)
                     : box_sums<false>(powers, bounds, query, columns);
}

// Powered sums that none of the children's rows is above.
template <class Arithmetic>
NEARKIN_INLINE Floats child_upper_sums(Arithmetic powers, Bound bound, const float* bounds,
                                       ProxyQuery query, const ChildSums& sums, size_t columns) {
  if (bound == Bound::ball) return ball_upper_sums(powers, bounds, sums.key, columns);
  return query.image ? box_upper_sums<true>(powers, bounds, query, columns)
                     : box_upper_sums<false>(powers, bounds, query, columns);
}

}  // namespace
}  // namespace nearkin
