// Carrying a point into the proxy space (see space.hpp).
#pragma once

#include "simd/metric/verify.hpp"

namespace nearkin {
namespace {

// Makes the point a unit vector. Zero stays zero.
inline void normalise(double* point, size_t columns) {
  double square = canonical_dot(point, point, columns);
  if (!square_in_range(square)) {
    const double scale = unit_power_of_two(point, columns);
    for (size_t c = 0; c < columns; ++c) point[c] *= scale;
    square = canonical_dot(point, point, columns);
  }
  const double inverse = square > 0 ? 1 / square_root(square) : 0;
  for (size_t c = 0; c < columns; ++c) point[c] *= inverse;
}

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

inline void embed(const Dataset& data, const Frame& frame, const Matrix& matrix, size_t row,
                  double* scratch, float* coordinates) {
  const size_t columns = matrix.columns;
  if (data.metric.form == Form::cosine) {
    widen_row(matrix, row, scratch);
    normalise(scratch, columns);
    return place_in_frame(scratch, columns, frame, coordinates);
  }
  with_values(matrix, [&](auto* values) {
    place_in_frame(values + row * columns, columns, frame, coordinates);
  });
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
