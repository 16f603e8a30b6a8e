// The search of sparse rows, through each column's list of the rows that hold it.
//
// With sums over the columns that both points hold, and u for a point scaled to length 1:
//
//   Euclidean, squared   |x|^2 + |q|^2 - 2 sum x q
//   Manhattan            |x|_1 + |q|_1 - 2 sum min(|x|, |q|), where the signs agree
//   cosine, doubled          1 + 1     - 2 sum u(x) u(q)
//
// So each is mass(x) + mass(q) - 2 overlap. That cancels, and serves only to reject: its rounding
// and the canonical formula's together are a small share of the masses, which are shrunk by more.
#pragma once

#include <cmath>
#include <vector>

#include "search/runner.hpp"
#include "sparse/sparse.hpp"

namespace nearkin {

class InvertedIndex {
 public:
  InvertedIndex(const SparseMatrix& rows, const Formula& formula, Team& team);

  Work search(const Request& request, const SparseMatrix& queries, Team& team) const;

 private:
  class Shortlist;

  // A query's value in a column, and what is left of that column's list.
  struct Cursor {
    double value;
    size_t next;
    size_t end;
  };

  void run_task(const SparseMatrix& queries, Task& task) const;
  size_t list_of(int32_t column) const;
  double mass(const SparsePoint& point) const;
  double unit(const SparsePoint& point) const;
  double limit(double distance) const;
  size_t open_lists(const SparsePoint& query, size_t first_row, Cursor* cursors) const;
  void add_overlaps(Cursor& cursor, size_t begin, size_t end, double* overlaps) const;

  const SparseMatrix rows_;
  const Metric metric_;
  const size_t longest_;
  std::vector<double> masses_;
  double least_mass_ = HUGE_VAL;
  std::vector<int32_t> held_columns_;  // those with a list; or empty, and every column has one
  std::vector<size_t> list_starts_;
  std::vector<RowId> listed_rows_;
  std::vector<double> listed_values_;
};

}  // namespace nearkin
