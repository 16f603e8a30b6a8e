// The gradient of a prediction from soft neighbours, which every learned map follows.
#pragma once

#include "simd/vector.hpp"

namespace nearkin {
namespace {

NEARKIN_INLINE float sum_of(Floats values) { return lane_sum(values); }
NEARKIN_INLINE float least_of(Floats values) { return lane_least(values); }
NEARKIN_INLINE Floats add_product(Floats a, Floats b, Floats sum) {
  return multiply_add(a, b, sum);
}

NEARKIN_INLINE double sum_of(Doubles values) {
  double sum = values[0];
  for (size_t lane = 1; lane < kDoubleLanes; ++lane) sum += values[lane];
  return sum;
}
NEARKIN_INLINE double least_of(Doubles values) {
  double least = values[0];
  for (size_t lane = 1; lane < kDoubleLanes; ++lane) least = lesser(least, values[lane]);
  return least;
}
NEARKIN_INLINE Doubles add_product(Doubles a, Doubles b, Doubles sum) { return a * b + sum; }

// One query's pairs. Each array has a value per candidate, and `width` is whole vectors.
template <class T>
struct Line {
  size_t width;
  T* pairs;  // dot products on the way in, and pulls on the way out
  T* candidate_sums;
  T *distances, *weights;  // scratch space
};

template <class T>
struct Pulled {
  T loss;
  T sum;  // of the query's pulls
};

// Returns a query's loss, turns its dot products into pulls, and adds those to the candidates'
// sums. A pair with the pull c adds c (x - z) to the gradient by its point x, and c (z - x) to that
// by z.
//
// With shares w = softmax(-d) and the prediction m = sum(w t), dm/dd = -w (t - m). The objective
// says what the distance d, the vote t and the loss are:
//   distances(j, products)    those of the candidates from j on; kNone for a row that is none
//   weights(gaps)             exp of numbers that are at most 0
//   votes(j)
//   loss(m, nearest), slope(m, nearest)    the slope is the loss's derivative by -m
//   pulls(slopes, distances)  from derivatives by the distances
template <class T, class Objective>
NEARKIN_INLINE Pulled<T> pull_candidates(const Objective& objective, const Line<T> line) {
  using V = decltype(splat(T{}));
  constexpr size_t kStep = sizeof(V) / sizeof(T);
  V nearest = splat(Objective::kNone);
  for (size_t j = 0; j < line.width; j += kStep) {
    const V distances = objective.distances(j, load<V>(line.pairs + j));
    store(line.distances + j, distances);
    nearest = lesser(nearest, distances);
  }
  nearest = splat(least_of(nearest));
  V totals = {}, sums = {};
  for (size_t j = 0; j < line.width; j += kStep) {
    const V weights = objective.weights(nearest - load<V>(line.distances + j));
    store(line.weights + j, weights);
    totals += weights;
    sums = add_product(weights, objective.votes(j), sums);
  }
  const T total = sum_of(totals), mean = sum_of(sums) / total;
  const T slope = objective.slope(mean, nearest[0]) / total;
  V all = {};
  for (size_t j = 0; j < line.width; j += kStep) {
    const V pulls = objective.pulls(slope * load<V>(line.weights + j) * (objective.votes(j) - mean),
                                    load<V>(line.distances + j));
    store(line.pairs + j, pulls);
    store(line.candidate_sums + j, load<V>(line.candidate_sums + j) + pulls);
    all += pulls;
  }
  return {objective.loss(mean, nearest[0]), sum_of(all)};
}

}  // namespace
}  // namespace nearkin
