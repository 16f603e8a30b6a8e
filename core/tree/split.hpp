// Choosing one split of a tree, and partitioning the rows by it.
#pragma once

#include "support/matrix.hpp"

namespace nearkin {

enum class AxisRule { spread, variance, cycle };
enum class PivotRule { median, sample, midpoint, mean };

// Rows while a tree is being built: `columns` proxy coordinates, as float or int16, and then the
// row's id. A leaf is as long as its records, and replaces them in place.
template <class Coordinate>
struct Records {
  static constexpr size_t kPerId = sizeof(RowId) / sizeof(Coordinate);

  Coordinate* first;
  size_t count;
  size_t columns;

  size_t stride() const { return round_up(columns, kPerId) + kPerId; }
  Coordinate* operator[](size_t i) const { return first + i * stride(); }
  void* id(size_t i) const { return (*this)[i + 1] - kPerId; }
  Records part(size_t begin, size_t end) const { return {(*this)[begin], end - begin, columns}; }
};

struct Split {
  uint32_t axis;
  float pivot;
  size_t below;  // how many records now come first; never none or all
};

// The lowest and highest value of each column, over `samples` of the records. Each array has room
// for a stride.
template <class Coordinate>
void measure(Records<Coordinate> records, size_t samples, float* low, float* high);

// `scratch` has room for four strides.
template <class Coordinate>
Split split_records(Records<Coordinate> records, AxisRule axis_rule, PivotRule pivot_rule,
                    size_t depth, float* scratch);

}  // namespace nearkin
