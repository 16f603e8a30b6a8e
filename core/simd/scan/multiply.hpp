// The matrix product of kernels.hpp's Multiply. Each sum is taken in order, whatever the tile.
#pragma once

#include "simd/kernels.hpp"
#include "simd/scan/wide.hpp"

namespace nearkin {
namespace {

#if defined(NEARKIN_AVX512)
constexpr size_t kProductRows = 8, kProductVectors = 3;
#else
constexpr size_t kProductRows = 6, kProductVectors = 2;
#endif

// Fills the columns from `first` on, kVectors wide vectors at a time.
template <size_t kVectors = kProductVectors>
NEARKIN_APART void multiply_strips(Strided left, const float* right, size_t rows, size_t inner,
                                   size_t columns, float* product, size_t first = 0) {
  for (; first + kVectors * kWideLanes <= columns; first += kVectors * kWideLanes) {
    for (size_t top = 0; top < rows; top += kProductRows) {
      const float* lines[kProductRows];
      for (size_t r = 0; r < kProductRows; ++r) {
        lines[r] = left.values + lesser(top + r, rows - 1) * left.row_step;
      }
      WideFloats sums[kProductRows][kVectors] = {};
      const float* strip = right + first;
      for (size_t at = 0; at < inner * left.column_step; at += left.column_step, strip += columns) {
        WideFloats values[kVectors];
        NEARKIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) values[v] = load<WideFloats>(strip + v * kWideLanes);
        NEARKIN_UNROLL
        for (size_t r = 0; r < kProductRows; ++r) {
          NEARKIN_UNROLL
          for (size_t v = 0; v < kVectors; ++v) {
            sums[r][v] = multiply_add(splat_wide(lines[r][at]), values[v], sums[r][v]);
          }
        }
      }
      NEARKIN_UNROLL
      for (size_t r = 0; r < kProductRows; ++r) {
        float* const to = product + lesser(top + r, rows - 1) * columns + first;
        NEARKIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) store(to + v * kWideLanes, sums[r][v]);
      }
    }
  }
  if constexpr ((kVectors - 1) * kWideLanes >= kPanelUnit) {
    multiply_strips<kVectors - 1>(left, right, rows, inner, columns, product, first);
  }
}

}  // namespace
}  // namespace nearkin
