// The search behind the metrics that have no Engine: each offers rows to collectors in its own way.
//
// simd/ includes this header, so it holds only plain structs, declarations and static functions.
#pragma once

#include "../collector.hpp"

namespace nearkin {

// One thread's share of a call: the queries in [first, first + count), against rows [begin, end).
struct Sweep {
  size_t first;
  size_t count;
  size_t begin;
  size_t end;
  const uint8_t* allowed;  // one a row, or null for all
  Collector* found;        // one a query of this share
  Arena* arena;
  Team* team;
};

static inline bool allows(const Sweep& sweep, size_t row) {
  return !sweep.allowed || sweep.allowed[row];
}

// Where rows come in order and no distance is negative, nothing can displace k rows at distance 0.
static inline bool is_closed(const Collector& found) {
  return found.goal == Goal::nearest && found.worst.distance == 0;
}

// How the screen of nan_euclidean sees the values. Any origin and scale give the same answer.
struct NanFrame {
  const double* origin;  // one a column
  double scale;          // between 2^-900 and 2^900
  bool squared;
};

// The canonical distance, from formulas.cpp. It is infinite where no column is shared.
double nan_euclidean(const Matrix& rows, size_t row, const double* query, bool squared);

// Sums of one term a column.
enum class ColumnMetric { hamming, canberra, braycurtis };

// Ratios of counts of true and false columns.
enum class BitMetric { hamming, jaccard, dice, rogerstanimoto, russellrao, sokalsneath, yule };

// simd/distances.cpp fills this in once for each instruction set.
struct DistanceKernels {
  void (*sweep_columns)(ColumnMetric, const Matrix& rows, const Matrix& queries, const Sweep&);
  void (*sweep_nan)(const NanFrame&, const Matrix& rows, const Matrix& queries, const Sweep&);
  // A row is `columns` bits, padded with zeros to whole 64-bit words.
  void (*sweep_bits)(BitMetric, const Matrix& rows, const Matrix& queries, size_t columns,
                     const Sweep&);
};

}  // namespace nearkin
