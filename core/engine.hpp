// An engine: borrowed rows, perhaps a structure built on them, and the sharing out of a batch of
// queries among threads. Once built it never changes, so any number of threads may search it.
#pragma once

#include <variant>

#include "basis.hpp"
#include "results.hpp"
#include "tree_build.hpp"

namespace nearkin {

class Engine {
 public:
  // With nothing built, it verifies every row.
  Engine(const Matrix& rows, Form family, double p, const double* weights, const Kernels& kernels);

  // At most one of these is called, once, before any search.
  void build_tree(const TreeOptions& options, Team& team);
  void build_codes(Screen screen, Team& team);

  // Comes before building Screen::projected. Returns the share of the energy that is kept.
  double fit_basis(size_t most, Team& team);
  size_t components() const { return basis_.components; }  // 0 once another screen is built

  // `job` brings the question; its data, results and team are filled in here.
  Work search(Job job, Output& output, Team& team) const;

  const Dataset& data() const { return data_; }
  size_t bytes() const { return arena_.bytes(); }

 private:
  Arena arena_;
  Dataset data_;
  const Kernels& kernels_;
  Basis basis_;
  std::variant<std::monostate, Tree, Codes> structure_;
};

}  // namespace nearkin
