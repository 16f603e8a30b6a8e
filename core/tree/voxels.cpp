// Halves a box again and again, and drops the rows that another beats everywhere in it, as in
// Kanungo and others' filtering algorithm.
//
// Write c for the box's centre and h for its half sides. For rows x and z, |p - x|^2 - |p - z|^2 is
// linear in p, so its least value in the box is
//
//     |c - x|^2 - |c - z|^2 - 2 sum h |x - z|.
//
// If that is above 2^-40 (|c - x|^2 + |h|^2), which dwarfs the roundings here and in the canonical
// formula, x is the farther at every point. No side is short enough for underflow to matter, and an
// overflow fails the test.
#include "tree/voxels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "support/services.hpp"

namespace nearkin {
namespace {

class VoxelFiller {
 public:
  using Point = std::array<double, kMostVoxelColumns>;
  using Corner = std::array<size_t, kMostVoxelColumns>;

  VoxelFiller(const Dataset& data, const Voxels& voxels) : voxels_(voxels), rows_(data.distinct) {
    for (size_t i = 0; i < data.distinct; ++i) {
      rows_[i].id = held_row(data, i);
      widen_row(data.rows, rows_[i].id, rows_[i].point.data());
    }
    for (size_t c = 0; c < data.rows.columns; ++c) widths_[c] = 1 / voxels.inverse_width[c];
    fill({}, std::to_array(voxels.counts), 0, data.distinct);
  }

 private:
  struct Row {
    Point point;
    RowId id;
  };

  // The box starts at this corner, and has so many voxels a side. Its rows are among those in
  // [begin, end), and are listed after them.
  void fill(Corner first, Corner sides, size_t begin, size_t end) {
    Point centre, half;
    size_t longest = 0;
    for (size_t c = 0; c < kMostVoxelColumns; ++c) {
      half[c] = static_cast<double>(sides[c]) * widths_[c] / 2;
      centre[c] = voxels_.low[c] + static_cast<double>(first[c]) * widths_[c] + half[c];
      // A query's voxel is found with some rounding too.
      half[c] += 0x1p-40 *
                 (std::abs(voxels_.low[c]) + static_cast<double>(voxels_.counts[c]) * widths_[c]);
      if (sides[c] > 1 && (sides[longest] == 1 || half[c] > half[longest])) longest = c;
    }
    const size_t last = keep_contenders(centre, half, begin, end);
    if (sides[longest] > 1) {
      sides[longest] /= 2;
      fill(first, sides, end, last);
      first[longest] += sides[longest];
      return fill(first, sides, end, last);
    }
    Voxel& voxel =
        voxels_.voxels[(first[0] * voxels_.counts[1] + first[1]) * voxels_.counts[2] + first[2]];
    for (size_t i = 0; i < kVoxelRows; ++i) voxel.rows[i] = rows_[std::min(end + i, last - 1)].id;
    if (last - end > kVoxelRows) voxel.rows[0] = kNoRow;
  }

  // Copies to `end` the rows that the one nearest the centre doesn't beat, and returns their end.
  size_t keep_contenders(const Point& centre, const Point& half, size_t begin, size_t end) {
    const auto square = [](const Point& a, const Point& b) {
      double sum = 0;
      for (size_t c = 0; c < kMostVoxelColumns; ++c) sum += (a[c] - b[c]) * (a[c] - b[c]);
      return sum;
    };
    rows_.resize(std::max(rows_.size(), 2 * end - begin));
    size_t nearest = begin;
    double least = square(rows_[begin].point, centre);
    for (size_t i = begin + 1; i < end; ++i) {
      const double own = square(rows_[i].point, centre);
      nearest = own < least ? i : nearest;
      least = std::min(least, own);
    }
    const Point best = rows_[nearest].point;
    const double size = square(half, {});
    size_t last = end;
    for (size_t i = begin; i < end; ++i) {
      const Row row = rows_[last] = rows_[i];
      const double own = square(row.point, centre);
      double sway = 0;
      for (size_t c = 0; c < kMostVoxelColumns; ++c)
        sway += half[c] * std::abs(row.point[c] - best[c]);
      last += !(own - least - 2 * sway > 0x1p-40 * (own + size));
    }
    return last;
  }

  const Voxels& voxels_;
  Point widths_ = {};
  std::vector<Row> rows_;
};

}  // namespace

Voxels make_voxels(const Dataset& data, const Matrix& queries, Arena& arena) {
  constexpr double kShortestSide = 0x1p-200, kFarthestWall = 0x1p200;
  const size_t columns = queries.columns, samples = std::min<size_t>(queries.rows, 512);
  VoxelFiller::Point low = {}, high = {}, point = {}, sides = {};
  for (size_t i = 0; i < samples; ++i) {
    widen_row(queries, sample_position(i, samples, queries.rows), point.data());
    for (size_t c = 0; c < columns; ++c) {
      point[c] = std::clamp(point[c], -kFarthestWall, kFarthestWall);
      low[c] = i ? std::min(low[c], point[c]) : point[c];
      high[c] = i ? std::max(high[c], point[c]) : point[c];
    }
  }
  Voxels voxels = {{}, {}, {1, 1, 1}, nullptr};
  for (size_t c = 0; c < columns; ++c) {
    const double room = (high[c] - low[c]) / 64;
    voxels.low[c] = low[c] - room;
    sides[c] = std::max(high[c] + room - voxels.low[c], kShortestSide);
  }
  size_t count = 1;
  for (; 2 * count <= voxels_wanted(data); count *= 2) {
    const auto longest = std::ranges::max_element(sides);
    *longest /= 2;
    voxels.counts[longest - sides.begin()] *= 2;
  }
  for (size_t c = 0; c < columns; ++c) voxels.inverse_width[c] = 1 / sides[c];
  voxels.voxels = take<Voxel>(arena, count);
  VoxelFiller(data, voxels);
  return voxels;
}

}  // namespace nearkin
