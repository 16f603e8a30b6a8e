// The proxy space in which engines work: plain Lp, in float32, with no weights.
//
// A point is made a unit vector (for cosine), moved to a frame's origin, stretched by its columns'
// weights, scaled, and clamped. Its distances there reject rows, or prove them within a radius;
// docs/exactness.md has the bounds.
#pragma once

#include "metric/metric.hpp"

namespace nearkin {

enum class Norm { l1, l2, largest, halves, real };

// Past this p, float32 powers have too little range, and the largest difference serves.
constexpr double kLargestFloatPower = 12;

// The usual clamp of coordinates, which only shortens distances and keeps squared norms finite.
constexpr double kFarthest = 0x1p50;

struct Space {
  Norm norm;
  double p;               // of the norm; 1 for `largest`, whose "sum" is the distance itself
  double reach;           // a true distance is at most about this many times its proxy distance
  const double* stretch;  // w^(1/p) of each column
};

struct Frame {
  const double* origin;
  const double* factor;   // stretch * scale, of each column
  double scale;           // proxy distance over true distance
  double farthest;        // the clamp
  const double* periods;  // of a periodic box, or null
};

// A frame sees a periodic box as if its origin were the centre: an offset from there is moved by a
// period if that makes it shorter. So rows that are close across a wall are close in the frame.
static inline double shortest_offset(double offset, double period) {
  return 2 * __builtin_fabs(offset) > period ? offset - __builtin_copysign(period, offset) : offset;
}

// The rows of an index as the engines see them. Where rows repeat often, an engine holds only the
// first of each set of copies, and the rest are reached through `next_copy`.
struct Dataset {
  Matrix rows;
  Metric metric;
  Space space;
  size_t distinct;
  const RowId* first_copies;  // `distinct` rows, ascending; null when all rows are held
  const RowId* next_copy;     // for each row, the next equal one or kNoRow; null likewise
  const RowId* copies;        // for each row, how many it and its later copies are; null likewise
  const double* highest;      // of each column, in a periodic box
};

static inline RowId held_row(const Dataset& data, size_t position) {
  return data.first_copies ? data.first_copies[position] : static_cast<RowId>(position);
}

// Or kNoRow.
static inline RowId copy_after(const Dataset& data, RowId row) {
  return data.next_copy ? data.next_copy[row] : kNoRow;
}

// No row within `distance` by the canonical formula is farther than this in the unscaled space,
// give or take a relative error that the callers' float32 slack dwarfs.
static inline double proxy_radius(const Dataset& data, double distance) {
  const double columns = static_cast<double>(data.rows.columns);
  if (data.metric.form == Form::cosine) {
    return __builtin_sqrt(2 * (distance + (columns + 8) * 8 * kDoubleRounding));
  }
  if (data.metric.form == Form::squared) return __builtin_sqrt(distance + data.metric.smallest_sum);
  return distance + kSmallestDouble;
}

// The converse, for frames that keep distances: every row this near in the unscaled space is within
// `distance`. Below the cap, no difference that the canonical formula takes can overflow.
static inline double inner_proxy_radius(const Dataset& data, double distance) {
  constexpr double kCap = 0x1p500;
  const double capped = distance < kCap ? distance : kCap;
  if (data.metric.form != Form::squared) return (capped - kSmallestDouble) / data.space.reach;
  return capped > data.metric.smallest_sum ? __builtin_sqrt(capped - data.metric.smallest_sum) : 0;
}

}  // namespace nearkin
