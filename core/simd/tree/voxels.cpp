// The nearest row by the Euclidean distance, among those that a query's voxel lists (see
// tree/voxels.hpp). A query that has no such list is left to the tree.
#include "simd/metric/verify.hpp"

namespace nearkin {
namespace {

NEARKIN_INLINE Doubles least_in_each_lane(Doubles values) {
#if defined(NEARKIN_AVX2)
  values = lesser(values, __builtin_shufflevector(values, values, 2, 3, 0, 1));
  return lesser(values, __builtin_shufflevector(values, values, 1, 0, 3, 2));
#else
  return lesser(values, __builtin_shufflevector(values, values, 1, 0));
#endif
}

template <size_t kColumns>
NEARKIN_INLINE const RowId* rows_of_voxel(const Voxels& voxels, const double* query) {
  size_t voxel = 0;
  for (size_t c = 0; c < kColumns; ++c) {
    const double place = (query[c] - voxels.low[c]) * voxels.inverse_width[c];
    const auto count = static_cast<int64_t>(voxels.counts[c]);
    if (!(place >= 0 && place < static_cast<double>(count))) return nullptr;
    voxel = voxel * voxels.counts[c] + static_cast<size_t>(static_cast<int64_t>(place));
  }
  return voxels.voxels[voxel].rows[0] == kNoRow ? nullptr : voxels.voxels[voxel].rows;
}

template <size_t kColumns, class T>
NEARKIN_APART void search_voxels_as(const Voxels& given, const T* values, Task& task) {
  static_assert(kColumns < kSumLanes, "the canonical sum takes the columns one by one");
  constexpr size_t kGroup = 16;
  const Voxels voxels = given;
  double* const points = take<double>(*task.arena, kGroup * kColumns);
  const double smallest = task.data->metric.smallest_sum;
  size_t* const left = take<size_t>(*task.arena, task.count);
  size_t left_count = 0, verified = 0;
  for (size_t first = 0; first < task.count; first += kGroup) {
    const size_t count = lesser(kGroup, task.count - first), *const numbers = task.numbers + first;
    const RowId* lists[kGroup];
    with_values(task.queries, [&](auto* queries) {
      for (size_t q = 0; q < count; ++q) {
        for (size_t c = 0; c < kColumns; ++c)
          points[q * kColumns + c] = queries[numbers[q] * kColumns + c];
      }
    });
    for (size_t q = 0; q < count; ++q)
      lists[q] = rows_of_voxel<kColumns>(voxels, points + q * kColumns);
    double distances[kGroup];
    RowId nearest[kGroup];
    unsigned whole = 0;
    for (size_t q = 0; q < count; ++q) {
      const double* const query = points + q * kColumns;
      const RowId* const list = lists[q];
      double least = kInfinity;
      RowId best = kNoRow;
      for (size_t i = 0; list && i < kVoxelRows && (i == 0 || list[i] != list[i - 1]);
           i += kDoubleLanes) {
        const T* rows[kDoubleLanes];
        for (size_t lane = 0; lane < kDoubleLanes; ++lane)
          rows[lane] = values + list[i + lane] * kColumns;
        Doubles sums = {};
        for (size_t c = 0; c < kColumns; ++c) {
          const Doubles gaps = gather(rows, c) - query[c];
          sums += gaps * gaps;
        }
        verified += kDoubleLanes;
        const Doubles roots = square_root(sums), lowest = least_in_each_lane(roots);
        const RowId row =
            list[i + static_cast<size_t>(__builtin_ctz(double_lane_bits(roots == lowest)))];
        best = lowest[0] < least ? row : best;
        least = lesser(least, lowest[0]);
      }
      distances[q] = least;
      nearest[q] = best;
      // A sum that is out of the formula's range needs another, unless the points are the same.
      bool is_whole = least < kInfinity && least * least > 2 * smallest;
      if (least == 0) {
        is_whole = true;
        for (size_t c = 0; c < kColumns; ++c) is_whole &= values[best * kColumns + c] == query[c];
      }
      whole |= unsigned{is_whole} << q;
      if (!is_whole) left[left_count++] = numbers[q];
    }
    deliver(task, {numbers, count, whole, distances, nearest});
  }
  task.work.verified += verified;
  task.numbers = left;
  task.count = left_count;
}

}  // namespace

inline namespace NEARKIN_LEVEL {

void search_voxels(const Voxels& voxels, Task& task) {
  static_assert(kMostVoxelColumns == 3);
  with_kernel_type(task.data->rows, [&](auto* values) {
    if (task.queries.columns == 1) return search_voxels_as<1>(voxels, values, task);
    if (task.queries.columns == 2) return search_voxels_as<2>(voxels, values, task);
    search_voxels_as<3>(voxels, values, task);
  });
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
