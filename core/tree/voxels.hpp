// For very many queries of the nearest row in few columns: equal voxels over the queries, each with
// the few rows that can be the nearest to a point in it. They are made for one batch, and not kept.
#pragma once

#include "metric/space.hpp"

namespace nearkin {

constexpr size_t kMostVoxelColumns = 3, kVoxelRows = 8;

// Its rows ascend, and the last fills up the list. A voxel with too many begins with kNoRow.
struct Voxel {
  RowId rows[kVoxelRows];
};

struct Voxels {
  double low[kMostVoxelColumns], inverse_width[kMostVoxelColumns];
  size_t counts[kMostVoxelColumns];
  Voxel* voxels;  // The last column's change fastest.
};

// How many voxels leave few with more than four rows.
static inline size_t voxels_wanted(const Dataset& data) {
  return data.distinct << 2 * data.rows.columns;
}

Voxels make_voxels(const Dataset& data, const Matrix& queries, class Arena& arena);

}  // namespace nearkin
