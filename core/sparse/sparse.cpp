#include "sparse/sparse.hpp"

#include <algorithm>
#include <cmath>

namespace nearkin {
namespace {

// Steps through the columns that either point holds, in order.
class Merge {
 public:
  Merge(const SparsePoint& a, const SparsePoint& b) : a_(a), b_(b) {}

  // Calls use(column, a's value, b's value) for the columns left that lie below `end`.
  template <class Use>
  void until(size_t end, Use use) {
    for (;;) {
      const size_t in_a = i_ < a_.size ? static_cast<size_t>(a_.columns[i_]) : SIZE_MAX;
      const size_t in_b = j_ < b_.size ? static_cast<size_t>(b_.columns[j_]) : SIZE_MAX;
      const size_t column = std::min(in_a, in_b);
      if (column >= end) return;
      use(column, in_a == column ? a_.values[i_++] : 0, in_b == column ? b_.values[j_++] : 0);
    }
  }

 private:
  const SparsePoint &a_, &b_;
  size_t i_ = 0, j_ = 0;
};

// Sums in the order of kSumLanes. A column that neither holds would add 0, which changes no bit.
template <class Term>
double sparse_sum(const SparsePoint& a, const SparsePoint& b, size_t width, Term term) {
  Merge merge(a, b);
  double lanes[kSumLanes] = {};
  merge.until(width - width % kSumLanes,
              [&](size_t c, double x, double q) { lanes[c % kSumLanes] += term(x, q); });
  for (size_t half = kSumLanes / 2; half > 0; half /= 2) {
    for (size_t j = 0; j < half; ++j) lanes[j] += lanes[j + half];
  }
  merge.until(width, [&](size_t, double x, double q) { lanes[0] += term(x, q); });
  return lanes[0];
}

double square(const SparsePoint& point, size_t width) {
  return sparse_sum(point, {}, width, [](double x, double) { return x * x; });
}

double minkowski(const Metric& metric, const SparsePoint& row, const SparsePoint& query,
                 size_t width) {
  const auto sum_of = [&](double scale) {
    return sparse_sum(row, query, width, [&](double x, double q) {
      const double gap = std::abs(x - q) * scale;
      return metric.form == Form::manhattan ? gap : gap * gap;
    });
  };
  const double sum = sum_of(1);
  if (metric.form == Form::squared) return sum;
  if (sum >= metric.smallest_sum && sum < kInfinity) return canonical_root(metric, sum);
  double largest = 0;
  Merge(row, query).until(width, [&](size_t, double x, double q) {
    largest = std::max(largest, std::abs(x - q));
  });
  if (largest == 0 || largest == kInfinity) return largest;
  const double scale = unit_power_of_two(&largest, 1);
  return canonical_root(metric, sum_of(scale)) / scale;
}

}  // namespace

size_t longest_row(const SparseMatrix& matrix) {
  int64_t longest = 0;
  for (size_t row = 0; row < matrix.rows; ++row) {
    longest = std::max(longest, matrix.starts[row + 1] - matrix.starts[row]);
  }
  return static_cast<size_t>(longest);
}

bool same_rows(const SparseMatrix& matrix, size_t a, size_t b) {
  const int64_t* const starts = matrix.starts;
  const auto same = [&](auto* items) {
    return std::equal(items + starts[a], items + starts[a + 1], items + starts[b],
                      items + starts[b + 1]);
  };
  return same(matrix.columns) && with_values(matrix.values, same);
}

SparsePoint read_point(const Metric& metric, const SparseMatrix& matrix, size_t row,
                       double* storage) {
  const int64_t start = matrix.starts[row];
  const auto size = static_cast<size_t>(matrix.starts[row + 1] - start);
  with_values(matrix.values, [&](auto* values) { std::copy_n(values + start, size, storage); });
  SparsePoint point = {matrix.columns + start, storage, size, 0};
  if (metric.form != Form::cosine) return point;
  point.square = square(point, matrix.width);
  if (point.square < kSmallestSquare || point.square > kLargestSquare) {
    const double scale = unit_power_of_two(storage, size);
    for (size_t i = 0; i < size; ++i) storage[i] *= scale;
    point.square = square(point, matrix.width);
  }
  return point;
}

double sparse_distance(const Metric& metric, const SparsePoint& row, const SparsePoint& query,
                       size_t width) {
  if (metric.form != Form::cosine) return minkowski(metric, row, query, width);
  const double squares = row.square * query.square;
  if (squares == 0) return 1;
  const double dot = sparse_sum(row, query, width, [](double x, double q) { return x * q; });
  return std::clamp(1 - dot / std::sqrt(squares), 0.0, 2.0);
}

}  // namespace nearkin
