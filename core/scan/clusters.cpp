#include "scan/clusters.hpp"

#include <algorithm>
#include <cmath>

#include "support/transpose.hpp"
#include "tree/build.hpp"

namespace nearkin {
namespace {

Dataset dataset_of(const float* sketches, size_t count, Arena& arena) {
  return make_dataset({sketches, count, kSketchColumns, Element::float32},
                      {"minkowski", 2, nullptr, 0}, arena);
}

void describe_cluster(const Codes& given, const RowId* held, size_t count, ClusterGroup& group,
                      size_t lane) {
  float low[kSketchColumns], high[kSketchColumns], sums[kSketchColumns] = {}, slack = 0;
  std::fill_n(low, kSketchColumns, kInfinity);
  std::fill_n(high, kSketchColumns, -kInfinity);
  for (const RowId* row = held; row < held + count; ++row) {
    const float* const sketch = given.projection.sketches + size_t{*row} * kSketchColumns;
    for (size_t c = 0; c < kSketchColumns; ++c) {
      low[c] = std::min(low[c], sketch[c]);
      high[c] = std::max(high[c], sketch[c]);
      sums[c] += sketch[c];
    }
    const float residual = given.residual[*row];
    const float norm = std::sqrt(std::max(given.bias[*row] + residual * residual, 0.0f));
    slack = std::max(slack, sketch_error(norm, residual));
  }
  for (size_t c = 0; c < kSketchColumns; ++c) {
    group.low[c][lane] = low[c];
    group.high[c][lane] = high[c];
    group.centre[c][lane] = sums[c] / static_cast<float>(count);
  }
  group.slack[lane] = slack;
}

}  // namespace

Codes arrange_in_clusters(const Codes& given, size_t count, const Kernels& kernels, Arena& arena,
                          Team& team) {
  constexpr size_t kLeafSize = kClusterRows / 2;
  Arena scratch;
  const Dataset sketches = dataset_of(given.projection.sketches, count, scratch);
  const TreeOptions options = {Bound::box, AxisRule::variance, PivotRule::mean,
                               std::min(kLeafSize, count)};
  const Tree tree = build_tree(sketches, kernels, options, arena, team);
  const size_t* const order = order_own_rows(sketches, tree, nullptr, scratch);

  // The last row fills its tile.
  const size_t padded = round_up(count, kMostTileRows), row_bytes = given.words * sizeof(int32_t);
  RowId* const held = take<RowId>(scratch, padded);
  for (size_t at = 0; at < padded; ++at)
    held[at] = static_cast<RowId>(order[std::min(at, count - 1)]);
  Codes codes = given;
  codes.panels = take<uint8_t>(arena, padded * row_bytes);
  for (float** values : {&codes.step, &codes.bias, &codes.rest})
    *values = take<float>(arena, padded);
  codes.residual = codes.projection.sketches = nullptr;
  codes.projection.wholes = take<WholePoint>(arena, padded);
  ClusterGroup* const groups =
      take<ClusterGroup>(arena, round_up(count, kClusterGroupRows) / kClusterGroupRows);
  codes.clusters = {tree, groups};

  team.for_each(padded, kClusterGroupRows, [&](size_t begin, size_t end) {
    const size_t panel_rows = kernels.panel_rows;
    const auto words_at = [&](size_t at) { return given.panels + held[at] * row_bytes; };
    for (size_t first = begin; first < end; first += panel_rows) {
      for (size_t at = first + panel_rows; at < std::min(first + 2 * panel_rows, end); ++at) {
        for (size_t byte = 0; byte < row_bytes; byte += 64) __builtin_prefetch(words_at(at) + byte);
        __builtin_prefetch(given.projection.sketches + size_t{held[at]} * kSketchColumns, 0, 2);
      }
      const auto line = [&](size_t i) {
        return reinterpret_cast<const int32_t*>(words_at(first + i));
      };
      transpose_lines(line, panel_rows, given.words,
                      reinterpret_cast<int32_t*>(codes.panels + first * row_bytes));
    }
    for (size_t at = begin; at < end; ++at) {
      codes.step[at] = given.step[held[at]];
      codes.bias[at] = given.bias[held[at]];
      codes.rest[at] = given.rest[held[at]];
      codes.projection.wholes[at] = given.projection.wholes[held[at]];
    }
    ClusterGroup& group = groups[begin / kClusterGroupRows] = {};
    for (size_t at = begin; at < end; at += kClusterRows) {
      describe_cluster(given, held + at, std::min(kClusterRows, end - at), group,
                       (at - begin) / kClusterRows);
    }
  });
  return codes;
}

const size_t* order_by_clusters(const Dataset& data, const Kernels& kernels, const Codes& codes,
                                const Matrix& queries, Arena& arena, Team& team) {
  Arena scratch;
  Dataset asking = data;
  asking.rows = queries;
  asking.first_copies = nullptr;
  Codes wanted = codes;
  wanted.panels = nullptr;
  wanted.projection.sketches =
      take<float>(scratch, round_up(queries.rows, kPanelUnit) * kSketchColumns);
  team.for_each(queries.rows, 12 * kPanelUnit, [&](size_t begin, size_t end) {
    Arena own;
    kernels.encode(asking, wanted, begin, end, own);
  });
  const Dataset sketches = dataset_of(wanted.projection.sketches, queries.rows, scratch);
  return order_queries(sketches, kernels, codes.clusters.tree, sketches.rows, queries.rows, arena,
                       team);
}

}  // namespace nearkin
