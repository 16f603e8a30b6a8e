// The terms of a kernel density estimate. Each is rounded to fixed point by itself, so their sum is
// the same in any order.
#pragma once

#include <span>

#include "search/request.hpp"

namespace nearkin {

// The largest weight is below 2^kWeightBits units, which leaves a Total room for 2^32 rows.
constexpr int kWeightBits = 94;

// The top-hat kernel is a count, and needs no terms.
enum class DensityKernel { gaussian, exponential, epanechnikov, linear, cosine };

struct DensityTerms {
  DensityKernel kernel;
  double bandwidth;
  const double* weights;  // one per row, or null for 1
  double scale;           // a power of two that brings every weight below 1
};

// Adds up the weights times the kernel, in units of 2^-kWeightBits. The first two kernels are taken
// relative to their value at `nearest`, which no distance is below. For the others, no distance is
// above the bandwidth.
Total sum_of_terms(const DensityTerms& terms, double nearest, std::span<const Neighbour> items);

}  // namespace nearkin
