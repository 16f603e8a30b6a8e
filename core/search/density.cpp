#include "search/density.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace nearkin {
namespace {

using TwoDoubles = double __attribute__((vector_size(16)));
using TwoWords = uint64_t __attribute__((vector_size(16)));

constexpr int kStepBits = 8, kSteps = 1 << kStepBits;

const std::array<double, kSteps> kStepPowers = [] {
  std::array<double, kSteps> powers;
  for (int step = 0; step < kSteps; ++step) powers[step] = std::exp2(1.0 * step / kSteps);
  return powers;
}();

// 2^(-steps / kSteps), from a table and a series whose first missing term is below 2^-54.
TwoDoubles falling_power(TwoDoubles steps) {
  constexpr double kMost = 2.0 * kWeightBits * kSteps, kNoFraction = 0x1.8p52;
  constexpr double kStep = std::numbers::ln2 / kSteps;
  steps = steps < kMost ? steps : kMost - TwoDoubles{};
  const TwoDoubles shifted = kNoFraction - steps, f = (kNoFraction - shifted) - steps;
  const auto whole = std::bit_cast<TwoWords>(shifted);
  const TwoDoubles part = {kStepPowers[whole[0] % kSteps], kStepPowers[whole[1] % kSteps]};
  const auto power =
      std::bit_cast<TwoDoubles>(std::bit_cast<TwoWords>(part) + (whole >> kStepBits << 52));
  constexpr double k2 = kStep * kStep / 2, k3 = k2 * kStep / 3, k4 = k3 * kStep / 4;
  const TwoDoubles square = f * f;
  return power * ((1 + kStep * f) + square * ((k2 + k3 * f) + square * k4));
}

// sin(x) for x up to pi / 2, where the first missing term is below 2^-59.
TwoDoubles quarter_sine(TwoDoubles x) {
  constexpr auto kSeries = [] {
    std::array<double, 11> series = {1};
    for (size_t i = 1; i < series.size(); ++i) series[i] = -series[i - 1] / (2 * i * (2 * i + 1));
    return series;
  }();
  const TwoDoubles square = x * x, fourth = square * square;
  TwoDoubles even = kSeries[10] - TwoDoubles{}, odd = kSeries[9] - TwoDoubles{};
  for (int i = 8; i >= 0; i -= 2) even = even * fourth + kSeries[i];
  for (int i = 7; i >= 0; i -= 2) odd = odd * fourth + kSeries[i];
  return x * (even + square * odd);
}

// Adding a constant rounds a term to that constant's last place, and leaves the number of those
// places in the low bits. It is done twice, for the two halves of the fixed point.
template <class Kernel>
Total add_terms(const DensityTerms& terms, std::span<const Neighbour> items, Kernel kernel) {
  constexpr int kHalf = kWeightBits / 2;
  constexpr double kHigh = 0x1.8p52 / (int64_t{1} << kHalf), kLow = kHigh / (int64_t{1} << kHalf);
  constexpr size_t kRun = 256;
  Total total = 0;
  for (size_t size; (size = std::min(items.size(), kRun)); items = items.subspan(size)) {
    TwoDoubles values[kRun / 2];
    const size_t pairs = (size + 1) / 2;
    const auto second = [&](size_t i) { return items[std::min(2 * i + 1, size - 1)]; };
    for (size_t i = 0; i < pairs; ++i) {
      values[i] = kernel(TwoDoubles{items[2 * i].distance, second(i).distance});
    }
    for (size_t i = 0; terms.weights && i < pairs; ++i) {
      values[i] *= TwoDoubles{terms.weights[items[2 * i].row], terms.weights[second(i).row]};
    }
    if (size % 2) values[pairs - 1][1] = 0;
    TwoWords highs = {}, lows = {};
    for (size_t i = 0; i < pairs; ++i) {
      const TwoDoubles term = values[i] * terms.scale, high = term + kHigh;
      highs += std::bit_cast<TwoWords>(high);
      lows += std::bit_cast<TwoWords>((term - (high - kHigh)) + kLow);
    }
    const auto places = [&](TwoWords sums, double constant) {
      return static_cast<int64_t>(sums[0] + sums[1] -
                                  2 * pairs * std::bit_cast<uint64_t>(constant));
    };
    total += Total{places(highs, kHigh)} * (int64_t{1} << kHalf) + places(lows, kLow);
  }
  return total;
}

}  // namespace

// Each formula starts from a difference of distances, which is exact where it is small.
Total sum_of_terms(const DensityTerms& terms, double nearest, std::span<const Neighbour> items) {
  const double h = terms.bandwidth, inverse = 1 / h;
  const double steps = kSteps * std::numbers::log2e * inverse, half = steps * inverse / 2;
  switch (terms.kernel) {
    case DensityKernel::gaussian:
      return add_terms(terms, items, [=](TwoDoubles d) {
        return falling_power((d - nearest) * (d + nearest) * half);
      });
    case DensityKernel::exponential:
      return add_terms(terms, items,
                       [=](TwoDoubles d) { return falling_power((d - nearest) * steps); });
    case DensityKernel::epanechnikov:
      return add_terms(terms, items,
                       [=](TwoDoubles d) { return (h - d) * inverse * ((h + d) * inverse); });
    case DensityKernel::linear:
      return add_terms(terms, items, [=](TwoDoubles d) { return (h - d) * inverse; });
    case DensityKernel::cosine:
      break;
  }
  const double angle = std::numbers::pi / 2 * inverse;
  return add_terms(terms, items, [=](TwoDoubles d) { return quarter_sine((h - d) * angle); });
}

}  // namespace nearkin
