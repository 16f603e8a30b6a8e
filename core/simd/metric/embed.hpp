// Carrying a point into the proxy space (see space.hpp).
#pragma once

#include "simd/metric/verify.hpp"

namespace nearkin {
inline namespace NEARKIN_LEVEL {
Embed embed;
}

namespace {

template <class T>
NEARKIN_INLINE void place_in_frame(const T* point, size_t columns, const Frame& frame,
                                   float* coordinates) {
  const auto placed = [&](size_t c, auto shape) __attribute__((always_inline)) {
    const auto value =
        (read(point + c, shape) - read(frame.origin + c, shape)) * read(frame.factor + c, shape);
    return lesser(greater(value, shape - frame.farthest), shape + frame.farthest);
  };
  size_t c = 0;
  for (; c + kDoubleLanes <= columns; c += kDoubleLanes) {
    using Narrow = Vector<float, kDoubleLanes>;
    store(coordinates + c, __builtin_convertvector(placed(c, Doubles{}), Narrow));
  }
  for (; c < columns; ++c) coordinates[c] = static_cast<float>(placed(c, 0.0));
}

// Asks for a row that is to be embedded soon, so that it arrives while another is being encoded.
NEARKIN_INLINE void fetch_row(const Matrix& rows, size_t row) {
  prefetch(row_address(rows, row), lesser<size_t>(row_bytes(rows), 2048));
}

// Room for `count` floats and their padding to whole words and vectors, all zero.
inline float* take_coordinates(Arena& arena, size_t count) {
  float* const coordinates = take<float>(arena, round_up(count, kPanelUnit));
  __builtin_memset(coordinates, 0, round_up(count, kPanelUnit) * sizeof(float));
  return coordinates;
}

}  // namespace
}  // namespace nearkin
