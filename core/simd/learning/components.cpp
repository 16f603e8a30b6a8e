// The objective of neighbourhood components analysis, in float64.
#include "simd/kernels.hpp"
#include "simd/learning/soft_neighbors.hpp"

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

// Distances are squared, and the loss is minus the share of the query's own class.
class ClassShare {
 public:
  static constexpr double kNone = __builtin_inf();

  ClassShare(const LabelledPoints& points, size_t query)
      : norms_(points.norms), classes_(points.classes), own_(splat(points.classes[query])) {}

  // The query's own norm would move all its distances alike, which changes no share.
  Doubles distances(size_t j, Doubles products) const {
    return load<Doubles>(norms_ + j) - 2 * products;
  }
  Doubles weights(Doubles gaps) const {
    return gaps > -kWidestGap ? exponential(greater(gaps, splat(-kWidestGap))) : Doubles{};
  }
  Doubles votes(size_t j) const {
    return load<Doubles>(classes_ + j) == own_ ? splat(1.0) : Doubles{};
  }
  double loss(double share, double) const { return -share; }
  double slope(double, double) const { return 1; }
  Doubles pulls(Doubles slopes, Doubles) const { return 2 * slopes; }

 private:
  const double *const norms_, *const classes_;
  const Doubles own_;
};

}  // namespace

inline namespace NEARKIN_LEVEL {

double class_share_loss(const LabelledPoints& points, size_t begin, size_t end, double* pairs,
                        double* sums, double* scratch) {
  double loss = 0;
  for (size_t query = begin; query < end; ++query, pairs += points.width) {
    pairs[query] = -ClassShare::kNone;  // A row is not its own candidate.
    const Line<double> line = {points.width, pairs, sums, scratch, scratch + points.width};
    const Pulled<double> pulled = pull_candidates(ClassShare(points, query), line);
    loss += pulled.loss;
    sums[query] += pulled.sum;
  }
  return loss;
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
