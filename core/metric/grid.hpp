// A grid: bytes with one step for all points, so that their distances are whole numbers.
//
// A proxy point is moved to the grid's origin, measured in steps, clamped to a cube and rounded.
// Clamping never increases a distance, so with r for how far rounding moved a point,
//
//     |q' - x'| <= |q - x| + r(q) + r(x).
//
// A panel holds kPanelUnit rows: a 16-bit bias for each, then two columns of each, then the next
// two, and so on. simd/metric/grid.hpp has the sums.
#pragma once

#include "metric/space.hpp"

namespace nearkin {

// With more columns, a 16-bit sum leaves too few steps to each.
constexpr size_t kMostGridColumns = 64;

constexpr size_t kPairBytes = 2 * kPanelUnit;

struct Grid {
  Norm norm;            // l1 or l2
  size_t columns;       // of a point
  size_t pairs;         // of columns
  const float* origin;  // padded with zeros to a multiple of kPanelUnit
  float inverse_step;
  float error;     // in steps: what the roundings before the last can add to a distance
  float residual;  // the largest r(x)
};

static constexpr float largest_code(Norm norm) { return norm == Norm::l2 ? 90 : 127; }

static inline size_t panel_bytes(const Grid& grid) { return (1 + grid.pairs) * kPairBytes; }

// Fits a grid to some points that lie one after another. Its cube holds most of them, and its step
// is at least `least_step`. The rows' coordinates are off by up to `grain`, besides their rounding
// to float32. The residual is left at 0.
Grid fit_grid(Norm norm, const float* points, size_t count, size_t columns, float least_step,
              float grain, class Arena& arena);

}  // namespace nearkin
