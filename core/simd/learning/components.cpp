// The objective of neighbourhood components analysis, in float64.
#include "simd/kernels.hpp"
#include "simd/vector.hpp"

namespace nearkin {
namespace {

// A weight below exp(-50), beside the nearest candidate's 1, is lost in the rounding of their sum.
// Making it 0 keeps subnormal numbers out of the gradient.
constexpr double kWidestGap = 50;

// exp(x) for x in [-kWidestGap, 0], as 2^n exp(r) with |r| <= log(2) / 2. Its relative error is
// under 1e-14.
NEARKIN_INLINE Doubles exponential(Doubles x) {
  constexpr double kLog2 = 0.6931471805599453;
  constexpr double kRounder = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.
  const Doubles rounded = x * (1 / kLog2) + kRounder;
  const Doubles r = x - (rounded - kRounder) * kLog2, r2 = r * r, r4 = r2 * r2;
  // Taylor's series in groups of four terms, which don't wait for each other.
  const Doubles low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
  const Doubles middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const Doubles high =
      (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800));
  const Doubles series = low + r4 * (middle + r4 * high);
  using Bits = Vector<uint64_t, kDoubleLanes>;
  return bits_as<Doubles>(bits_as<Bits>(series) + (bits_as<Bits>(rounded) << 52));
}

NEARKIN_INLINE double sum_of(Doubles values) {
  double sum = values[0];
  for (size_t lane = 1; lane < kDoubleLanes; ++lane) sum += values[lane];
  return sum;
}

// Returns the share of a query's own class, turns its dot products into pulls, and adds those to
// the `sums` of both rows. A pair with the pull c adds c (x - z) to the gradient by its point x,
// and c (z - x) to that by z.
//
// With squared distances d, shares w = softmax(-d), votes t of 1 for the query's class, and its
// share m = sum(w t), dm/dd = -w (t - m).
double pull_candidates(const LabelledPoints points, size_t query, double* pairs, double* sums,
                       double* weights) {
  const Doubles own = splat(points.classes[query]);
  const auto votes = [&](size_t j) {
    return load<Doubles>(points.classes + j) == own ? splat(1.0) : Doubles{};
  };
  // The query's own norm would move all its distances alike, which changes no share.
  const auto distances = [&](size_t j) {
    return load<Doubles>(points.norms + j) - 2 * load<Doubles>(pairs + j);
  };
  Doubles least = splat(__builtin_inf()), totals = {}, agreeing = {}, all = {};
  for (size_t j = 0; j < points.width; j += kDoubleLanes) least = lesser(least, distances(j));
  double nearest = least[0];
  for (size_t lane = 1; lane < kDoubleLanes; ++lane) nearest = lesser(nearest, least[lane]);
  for (size_t j = 0; j < points.width; j += kDoubleLanes) {
    const Doubles gaps = nearest - distances(j);
    const Doubles weight =
        gaps > -kWidestGap ? exponential(greater(gaps, splat(-kWidestGap))) : Doubles{};
    store(weights + j, weight);
    totals += weight, agreeing += weight * votes(j);
  }
  const double total = sum_of(totals), share = sum_of(agreeing) / total;
  for (size_t j = 0; j < points.width; j += kDoubleLanes) {
    const Doubles pulls = 2 * (1 / total * load<Doubles>(weights + j) * (votes(j) - share));
    store(pairs + j, pulls);
    store(sums + j, load<Doubles>(sums + j) + pulls);
    all += pulls;
  }
  sums[query] += sum_of(all);
  return share;
}

}  // namespace

inline namespace NEARKIN_LEVEL {

double class_share_loss(const LabelledPoints& points, size_t begin, size_t end, double* pairs,
                        double* sums, double* scratch) {
  double loss = 0;
  for (size_t query = begin; query < end; ++query, pairs += points.width) {
    pairs[query] = -__builtin_inf();  // A row is not its own candidate.
    loss -= pull_candidates(points, query, pairs, sums, scratch);
  }
  return loss;
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
