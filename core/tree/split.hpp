// Choosing one split of a tree, and partitioning the rows by it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nearkin {

enum class AxisRule { spread, variance, cycle };
enum class PivotRule { median, sample, midpoint, mean };

// Rows while a tree is being built: `columns` proxy coordinates, then the bits of the row's id.
struct Records {
  float* first;
  size_t count;
  size_t columns;

  float* operator[](size_t i) const { return first + i * (columns + 1); }
  Records part(size_t begin, size_t end) const { return {(*this)[begin], end - begin, columns}; }
};

struct Split {
  uint32_t axis;
  float pivot;
  size_t below;  // how many records now come first; never none or all
};

// The lowest and highest value of each column, over `samples` of the records.
void measure(Records records, size_t samples, float* low, float* high);

// `scratch` has room for four floats per column.
Split split_records(Records records, AxisRule axis_rule, PivotRule pivot_rule, size_t depth,
                    float* scratch);

}  // namespace nearkin
