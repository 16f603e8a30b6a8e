// Sparse rows, and their canonical distances: bit for bit those of the same rows made dense.
#pragma once

#include "metric/metric.hpp"

namespace nearkin {

// Borrowed compressed rows. Within a row the columns ascend.
struct SparseMatrix {
  const int64_t* starts;
  const int32_t* columns;
  Matrix values;  // one per line
  size_t rows;
  size_t width;
};

// One row, in storage that is reused.
struct SparsePoint {
  const int32_t* columns;
  double* values;
  size_t size;
  double square;  // for cosine
};

size_t longest_row(const SparseMatrix& matrix);

bool same_rows(const SparseMatrix& matrix, size_t a, size_t b);

// Widens a row into `storage`. For cosine it is also brought into range by a power of two.
SparsePoint read_point(const Metric& metric, const SparseMatrix& matrix, size_t row,
                       double* storage);

// The metric is Manhattan, Euclidean, squared or cosine, without weights.
double sparse_distance(const Metric& metric, const SparsePoint& row, const SparsePoint& query,
                       size_t width);

}  // namespace nearkin
