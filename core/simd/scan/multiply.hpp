// A float32 matrix product, for fitting and applying a projection.
#pragma once

#include "simd/kernels.hpp"
#include "simd/vector.hpp"

namespace nearkin {
namespace {

inline void multiply(Strided left, const float* right, size_t rows, size_t inner, size_t columns,
                     float* product) {
  constexpr size_t kRows = 6;
  for (size_t first = 0; first < columns; first += 2 * kLanes) {
    for (size_t top = 0; top < rows; top += kRows) {
      const float* lines[kRows];
      for (size_t r = 0; r < kRows; ++r) {
        lines[r] = left.values + lesser(top + r, rows - 1) * left.row_step;
      }
      Floats sums[kRows][2] = {};
      const float* strip = right + first;
      for (size_t at = 0; at < inner * left.column_step; at += left.column_step, strip += columns) {
        const Floats low = load<Floats>(strip), high = load<Floats>(strip + kLanes);
        NEARKIN_UNROLL
        for (size_t r = 0; r < kRows; ++r) {
          sums[r][0] = multiply_add(splat(lines[r][at]), low, sums[r][0]);
          sums[r][1] = multiply_add(splat(lines[r][at]), high, sums[r][1]);
        }
      }
      NEARKIN_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        float* const to = product + lesser(top + r, rows - 1) * columns + first;
        store(to, sums[r][0]);
        store(to + kLanes, sums[r][1]);
      }
    }
  }
}

}  // namespace
}  // namespace nearkin
