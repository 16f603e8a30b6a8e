// The engines of dense rows, and of distances that are given. sparse/ has one more.
#pragma once

#include <optional>
#include <variant>

#include "graph/build.hpp"
#include "metric/formulas.hpp"
#include "scan/build.hpp"
#include "search/runner.hpp"
#include "tree/build.hpp"

namespace nearkin {

// With none, nothing is built and every row is verified.
using EngineOptions = std::variant<std::monostate, TreeOptions, ScanOptions, GraphOptions>;

// Borrowed rows under a Minkowski metric, cosine or the inner product, and a structure built on
// them. It never changes, so any number of threads may search it.
class Engine {
 public:
  Engine(const Matrix& rows, const Formula&, const Kernels&, const EngineOptions&, Team&);

  Work search(const Request& request, Team& team) const;

  // Finds most of the nearest k, if a graph was built. A line is padded if the walk finds too few.
  Work walk(const Request& request, Effort effort, Team& team) const;

  const Graph& graph() const;
  const Dataset& data() const { return data_; }
  size_t components() const { return codes_ ? codes_->projection.components : 0; }
  size_t bytes() const { return arena_.bytes(); }

 private:
  Work search_tree(const Request& request, Team& team) const;

  Arena arena_;
  Dataset data_;
  const Kernels& kernels_;
  std::optional<Tree> tree_;
  std::optional<Codes> codes_;
  std::optional<Graph> graph_;
};

// Measures every pair by one of the formulas in simd/direct/.
Work scan_formula(const Request&, const Matrix& rows, const Formula&, const Kernels&, Team&);

// Ranks given distances: the queries are a table with a column for each row.
Work rank_table(const Request&, Team&);

// Ranks the given distances of each query's listed rows.
Work rank_lists(const Request&, const Lists&, const double* distances, Team&);

}  // namespace nearkin
