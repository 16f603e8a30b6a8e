// For very many queries of the nearest row in few columns: equal cells over the queries, each with
// the few rows that can be the nearest to a point in it. They are made for one batch, and not kept.
#pragma once

#include "metric/space.hpp"

namespace nearkin {

constexpr size_t kMostCellColumns = 3, kCellRows = 8;

// Its rows ascend, and the last fills up the list. A cell with too many begins with kNoRow.
struct Cell {
  RowId rows[kCellRows];
};

struct Cells {
  double low[kMostCellColumns], inverse_width[kMostCellColumns];
  size_t counts[kMostCellColumns];
  Cell* cells;  // The last column's change fastest.
};

// How many cells leave few with more than four rows.
static inline size_t cells_wanted(const Dataset& data) {
  return data.distinct << 2 * data.rows.columns;
}

Cells make_cells(const Dataset& data, const Matrix& queries, class Arena& arena);

}  // namespace nearkin
