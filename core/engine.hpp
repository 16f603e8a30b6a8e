// An engine: borrowed rows, perhaps a structure built on them, and the sharing out of a batch of
// queries among threads. Once built it never changes, so any number of threads may search it.
#pragma once

#include <variant>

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

  // Builds Screen::projected, or Screen::bytes if a basis would keep less of the energy than that.
  void build_projected(size_t most_components, double least_energy, Team& team);

  // `job` brings the question; its data, results and team are filled in here.
  Work search(Job job, Output& output, Team& team) const;

  const Dataset& data() const { return data_; }
  size_t components() const;  // of the projection; 0 if there is none
  size_t bytes() const { return arena_.bytes(); }

 private:
  Arena arena_;
  Dataset data_;
  const Kernels& kernels_;
  std::variant<std::monostate, Tree, Codes> structure_;
};

}  // namespace nearkin
