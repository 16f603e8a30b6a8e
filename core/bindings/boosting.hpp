// The classes that grow and apply trees. src/nearkin/_core.pyi documents them.
#pragma once

#include "bindings/learning.hpp"
#include "learning/boosting.hpp"

namespace nearkin {

using PyBinEdges = std::tuple<Array<const float>, Ids>;
using PyTrees = std::tuple<Array<const uint16_t, 2>, Ids, Array<const float, 2>>;

inline auto span_of(const auto& array) { return std::span(array.data(), array.size()); }

inline BinEdges as_edges(const PyBinEdges& arrays) {
  const BinEdges edges = {span_of(std::get<0>(arrays)), span_of(std::get<1>(arrays))};
  edges.check();
  return edges;
}

inline void bin_columns(const PyBinEdges& arrays, const Array<const float, 2>& columns,
                        const Array<uint16_t, 2>& bins) {
  const BinEdges edges = as_edges(arrays);
  require(columns.shape(1) == edges.columns() && bins.size() == columns.size(), "shapes differ");
  const nb::gil_scoped_release released;
  edges.find_bins(columns.data(), columns.shape(0), bins.data());
}

// Trees and their edges, checked once and kept alive. They don't change, so threads may share them.
class BoundForest {
 public:
  BoundForest(const PyBinEdges& edges, const PyTrees& trees)
      : arrays_(edges, trees), edges_(as_edges(edges)) {
    const auto& [nodes, starts, leaves] = trees;
    require(nodes.shape(1) * sizeof(uint16_t) == sizeof(Fork), "bad tree");
    forest_ = {{reinterpret_cast<const Fork*>(nodes.data()), nodes.shape(0)},
               span_of(starts),
               span_of(leaves),
               leaves.shape(1)};
    forest_.check(edges_.columns());
  }

  void add_leaves(const Array<const float, 2>& columns, size_t begin, size_t end,
                  const Array<float, 2>& sums) const {
    const size_t rows = columns.shape(0);
    require(columns.shape(1) == edges_.columns() && end < forest_.starts.size() &&
                sums.shape(0) == rows && sums.shape(1) == forest_.scores,
            "shapes differ");
    const nb::gil_scoped_release released;
    std::vector<uint16_t> bins(columns.size());
    edges_.find_bins(columns.data(), rows, bins.data());
    forest_.add_leaves({bins.data(), rows, edges_.columns()}, begin, end, sums.data());
  }

 private:
  std::tuple<PyBinEdges, PyTrees> arrays_;
  BinEdges edges_;
  Forest forest_ = {};
};

class BoundBooster {
 public:
  BoundBooster(const Array<const uint16_t, 2>& bins, const Array<const bool>& levels,
               const PyTargets& targets, const Array<float, 2>& scores, uint64_t seed)
      : arrays_(bins, levels, std::get<0>(targets), scores),
        booster_(checked(bins, std::get<1>(targets)), levels.data(), as_targets(targets),
                 std::get<0>(targets).size(), scores.data(), seed) {}

  void add_trees(size_t count, float rate, size_t leaves, float column_share) {
    require(leaves - 1 < UINT16_MAX / 2 && column_share >= 0 && column_share <= 1, "bad settings");
    const nb::gil_scoped_release released;
    while (count--) booster_.add_tree({rate, leaves, column_share});
  }

  nb::tuple trees() const {
    const auto bytes = [](const auto& all) {
      return nb::bytes(all.data(), all.size() * sizeof all[0]);
    };
    return nb::make_tuple(bytes(booster_.nodes), bytes(booster_.starts), bytes(booster_.leaves),
                          bytes(booster_.gains));
  }

 private:
  BinnedRows checked(const Array<const uint16_t, 2>& bins, size_t count) const {
    const auto& [_, levels, targets, scores] = arrays_;
    const size_t rows = bins.shape(0), columns = bins.shape(1);
    require(columns - 1 < UINT16_MAX && levels.size() == columns && targets.size() - 1 < rows &&
                rows < INT32_MAX && scores.shape(0) == rows && scores.shape(1) == count,
            "shapes differ");
    require(std::ranges::max(span_of(bins)) <= kMostEdges, "too many bins");
    return {bins.data(), rows, columns};
  }

  std::tuple<Array<const uint16_t, 2>, Array<const bool>, Array<const float>, Array<float, 2>>
      arrays_;
  Booster booster_;
};

}  // namespace nearkin
