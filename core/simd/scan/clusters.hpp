// Which clusters a tile of queries sweeps. It takes the nearest few first, so that its limits are
// soon tight, and passes over any whose box is beyond them.
//
// A row within R of a query has its sketch within R of the query's, and so the cluster's box is
// within R and the errors of both sketches.
#pragma once

#include "simd/scan/encode_l2.hpp"

namespace nearkin {
namespace {

// `all_swept` has a bit for each cluster, and a byte for each group. A task begins on a group.
struct ClusterChooser {
  static constexpr size_t kMostRanges = kTileQueries * kGroupClusters;

  const ClusterGroup* groups;
  const Task& task;

  size_t group_count() const { return round_up(task.end, kClusterGroupRows) / kClusterGroupRows; }

  NEARKIN_INLINE int32_t clusters_from(size_t start) const {
    return static_cast<int32_t>(
        round_up(lesser(task.end - start, kClusterGroupRows), kClusterRows) / kClusterRows);
  }

  // Writes a few clusters that are near the tile's queries, the nearest first, marks them as swept,
  // and returns their number. Each query chooses one from every place in a group.
  template <class Packed>
  NEARKIN_APART size_t nearest(const Packed* packed, size_t count, uint8_t* all_swept,
                               RowRange* ranges) const {
    struct Choice {
      float square;
      size_t start;
    } choices[kMostRanges];
    size_t chosen = 0;
    for (size_t q = 0; q < count; ++q) {
      for (size_t lane = 0; lane < kGroupClusters; lane += kLanes) {
        Floats least = splat(kInfinity);
        Ints best = {};
        for (size_t start = task.begin; start < task.end; start += kClusterGroupRows) {
          const ClusterGroup& group = groups[start / kClusterGroupRows];
          Floats sums = {};
          for (size_t c = 0; c < kSketchColumns; ++c) {
            const Floats gaps = load<Floats>(group.centre[c] + lane) - packed[q].floats[c];
            sums = multiply_add(gaps, gaps, sums);
          }
          const Ints nearer =
              (sums < least) & (lane_numbers() + static_cast<int32_t>(lane) < clusters_from(start));
          least = nearer ? sums : least;
          best = nearer ? static_cast<int32_t>(start / kClusterGroupRows) - Ints{} : best;
        }
        for (size_t i = 0; i < kLanes; ++i) {
          uint8_t& swept = all_swept[best[i]];
          if (least[i] == kInfinity || swept >> (lane + i) & 1) continue;
          swept |= static_cast<uint8_t>(1 << (lane + i));
          size_t place = chosen++;
          for (; place > 0 && least[i] < choices[place - 1].square; --place)
            choices[place] = choices[place - 1];
          choices[place] = {least[i], static_cast<size_t>(best[i]) * kClusterGroupRows +
                                          (lane + i) * kClusterRows};
        }
      }
    }
    for (size_t i = 0; i < chosen; ++i)
      ranges[i] = {choices[i].start, lesser(choices[i].start + kClusterRows, task.end)};
    return chosen;
  }

  // The same for the other clusters of the group that begins here, but for those whose boxes are
  // beyond all the limits. Clusters that lie side by side make one range.
  template <class Packed, class Query>
  NEARKIN_APART size_t wanted(const Packed* packed, const Query* queries, size_t count,
                              const uint8_t* all_swept, size_t start, RowRange* ranges) const {
    const ClusterGroup& group = groups[start / kClusterGroupRows];
    const unsigned left =
        ((1u << clusters_from(start)) - 1) & ~all_swept[start / kClusterGroupRows];
    unsigned near = 0;
    for (size_t q = 0; q < count && (left & ~near); ++q) {
      const Packed& query = packed[q];
      const float reach =
          queries[q].limit + sketch_error(__builtin_sqrtf(query.square), query.near_residual);
      for (size_t lane = 0; lane < kGroupClusters; lane += kLanes) {
        Floats sums = {};
        for (size_t c = 0; c < kSketchColumns; ++c) {
          const Floats own = splat(query.floats[c]);
          const Floats gaps = lesser(greater(own, load<Floats>(group.low[c] + lane)),
                                     load<Floats>(group.high[c] + lane)) -
                              own;
          sums = multiply_add(gaps, gaps, sums);
        }
        near |= lane_bits(square_root(sums) * (1 - 2 * kSquareSlack) <=
                          load<Floats>(group.slack + lane) + reach)
                << lane;
      }
    }
    const auto row = [&](unsigned bits) {
      return lesser(start + static_cast<size_t>(__builtin_ctz(bits)) * kClusterRows, task.end);
    };
    size_t found = 0;
    for (near &= left; near;) {
      const unsigned carried = near + (near & -near);  // past the lowest run of bits
      ranges[found++] = {row(near), row(carried)};
      near &= carried;
    }
    return found;
  }
};

}  // namespace
}  // namespace nearkin
