// Carrying a point into the proxy space (see space.hpp).
#pragma once

#include "simd/metric/verify.hpp"

namespace nearkin {
inline namespace NEARKIN_LEVEL {
Normalise normalise;
Embed embed;
EmbedRows embed_rows;
}  // namespace NEARKIN_LEVEL

namespace {

NEARKIN_INLINE float place_offset(double offset, size_t column, const Frame& frame) {
  const double value = offset * frame.factor[column];
  return static_cast<float>(lesser(greater(value, -frame.farthest), frame.farthest));
}

template <class T>
NEARKIN_INLINE void place_in_box(const T* point, size_t columns, const Frame& frame,
                                 float* coordinates) {
  for (size_t c = 0; c < columns; ++c) {
    const double offset = shortest_offset(point[c] - frame.origin[c], frame.periods[c]);
    coordinates[c] = place_offset(offset, c, frame);
  }
}

template <class T>
NEARKIN_INLINE void place_in_frame(const T* point, size_t columns, const Frame& frame,
                                   float* coordinates) {
  if (frame.periods) return place_in_box(point, columns, frame, coordinates);
  // Or else each store, which might alias them, would have these read again.
  const double *const origin = frame.origin, *const factor = frame.factor,
                      farthest = frame.farthest;
  const auto placed = [&](size_t c, auto shape) __attribute__((always_inline)) {
    const auto value = (read(point + c, shape) - read(origin + c, shape)) * read(factor + c, shape);
    return lesser(greater(value, shape - farthest), shape + farthest);
  };
  if (columns < kDoubleLanes) {
    for (size_t c = 0; c < columns; ++c) coordinates[c] = static_cast<float>(placed(c, 0.0));
    return;
  }
  const auto place_vector = [&](size_t c) NEARKIN_IN_PLACE {
    using Narrow = Vector<float, kDoubleLanes>;
    store(coordinates + c, __builtin_convertvector(placed(c, Doubles{}), Narrow));
  };
  for (size_t c = 0; c + kDoubleLanes < columns; c += kDoubleLanes) place_vector(c);
  place_vector(columns - kDoubleLanes);
}

// Writes a row's proxy point without rounding it to float32.
inline void embed_unrounded(const Dataset& data, const Frame& frame, const Matrix& matrix,
                            size_t row, double* point) {
  widen_row(matrix, row, point);
  if (data.metric.form == Form::cosine) normalise(point, matrix.columns);
  for (size_t c = 0; c < matrix.columns; ++c) {
    const double value = (point[c] - frame.origin[c]) * frame.factor[c];
    point[c] = lesser(greater(value, -frame.farthest), frame.farthest);
  }
}

// Above the relative errors of a sum over such a point and of a squared canonical distance.
inline double unrounded_error(const Dataset& data) {
  return static_cast<double>(data.rows.columns + 16) * 16 * kDoubleRounding;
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
