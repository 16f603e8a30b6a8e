// The float32 screen for nan_euclidean, whose square is (sum over shared columns) * columns /
// shared.
//
// A value's coordinate is (value - origin) * scale, clamped, which lengthens no gap, and rounded to
// within 2^-23 of itself. A row's coordinate is no larger than the query's plus their gap, so with
// g the length of the scaled gaps, h that of the coordinates' gaps and e = 2^-22 |query|,
//
//   h (1 - 2^-23) <= g + e,   and   (g + e)^2 <= (1 + 2^-8) g^2 + 257 e^2.
//
// So h^2 above `bound * shared + floor` proves a row too far.
#pragma once

#include "metric/formulas.hpp"
#include "simd/direct/strips.hpp"

namespace nearkin {
namespace {

struct NanScreen {
  using Layout = NanScreen;
  using Value = float;
  static constexpr size_t kRows = kStripVectors * kLanes;
  static_assert(kRows <= 32, "the rows of a strip that pass are the bits of an unsigned");

  struct Query {
    const double* values;
    size_t count;  // of the columns that it has
    size_t* places;
    float* coordinates;
    float floor;
    double distance;  // what `bound` was made from
    float bound;
  };

  const double* origin;  // any origin and scale give the same answer
  double scale;
  bool squared;
  Matrix rows;

  // Halving first keeps the difference finite. NaN stays NaN.
  NEARKIN_INLINE float lay(double value, size_t column) const {
    const double scaled = (value / 2 - origin[column] / 2) * (2 * scale);
    return static_cast<float>(greater(-kFarthest, lesser(kFarthest, scaled)));
  }

  Query pack(const double* values, Arena& arena) const {
    Query query = {
        values, 0, take<size_t>(arena, rows.columns), take<float>(arena, rows.columns), 0, -1, 0};
    double square = 0;
    for (size_t c = 0; c < rows.columns; ++c) {
      if (values[c] != values[c]) continue;
      query.places[query.count] = c * kRows;
      const double point = query.coordinates[query.count++] = lay(values[c], c);
      square += point * point;
    }
    query.floor = outward((1 + 1 / kSplit) * kQueryError * kQueryError * square + kLostSquares);
    return query;
  }

  NEARKIN_INLINE void offer_strip(const float* strip, Query& query, const Offers& offers) const {
    Floats sum[kStripVectors] = {};
    Ints shared[kStripVectors] = {};
    for (size_t i = 0; i < query.count; ++i) {
      const float* const column = strip + query.places[i];
      NEARKIN_UNROLL
      for (size_t v = 0; v < kStripVectors; ++v) {
        const Floats any_gap = splat(query.coordinates[i]) - load<Floats>(column + v * kLanes);
        const Ints present = any_gap == any_gap;
        const Floats gap = bits_as<Floats>(bits_as<Ints>(any_gap) & present);
        sum[v] = multiply_add(gap, gap, sum[v]);
        shared[v] -= present;
      }
    }
    if (query.distance != offers.found.worst.distance) prepare(query, offers.found.worst.distance);
    // A row that shares no column is infinitely far.
    const int32_t too_few = query.distance < kInfinity ? 0 : -1;
    unsigned near = 0;
    NEARKIN_UNROLL
    for (size_t v = 0; v < kStripVectors; ++v) {
      const Floats most =
          multiply_add(to_floats(shared[v]), splat(query.bound), splat(query.floor));
      near |= lane_bits((sum[v] <= most) & (shared[v] > too_few)) << v * kLanes;
    }
    for (; near; near &= near - 1) {
      offers.make(static_cast<size_t>(__builtin_ctz(near)), [&](size_t row) {
        // Copies of the worst neighbour always pass, and there may be many.
        const Neighbour& worst = offers.found.worst;
        const bool copy = worst.row != kNoRow &&
                          __builtin_memcmp(row_address(rows, row), row_address(rows, worst.row),
                                           row_bytes(rows)) == 0;
        return copy ? worst.distance : nan_euclidean(rows, row, query.values, squared);
      });
    }
  }

 private:
  // No sum of the clamped squares reaches kBeyondAll.
  static constexpr double kFarthest = 0x1p32, kBeyondAll = 0x1p100;
  // The constants of the bound above, and what underflow can cost in float32 and in float64.
  static constexpr double kQueryError = 4 * kFloatRounding, kSplit = 0x1p-8;
  static constexpr double kLostSquares = 0x1p-90, kLostSum = 0x1p-1070;

  // Allows for every rounding in a float32 sum over the columns, and in the canonical distance.
  float outward(double square) const {
    if (rows.columns > size_t{1} << 22) return static_cast<float>(kBeyondAll);
    const double growth = 1 + static_cast<double>(rows.columns + 16) * 4 * kFloatRounding;
    return static_cast<float>(lesser(square * growth, kBeyondAll));
  }

  NEARKIN_APART void prepare(Query& query, double distance) const {
    const double reach = scale * (squared ? square_root(distance + kLostSum) : distance);
    query.distance = distance;
    query.bound = outward((1 + kSplit) * reach * reach / static_cast<double>(rows.columns));
  }
};

// The parameters are an origin for each column, the scale, and whether to leave out the root.
void scan_nan_euclidean(const Formula& formula, const Matrix& rows, Task& task) {
  require(formula.size == rows.columns + 2, "one origin per column, a scale and a flag");
  const double* const last = formula.parameters + rows.columns;
  const double scale = lesser(greater(last[0], kSmallestSum), 1 / kSmallestSum);
  scan_strips(NanScreen{formula.parameters, scale, last[1] != 0, rows}, rows, task);
}

}  // namespace
}  // namespace nearkin
