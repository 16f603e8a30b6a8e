#include "metric/formulas.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "support/threads.hpp"

namespace nearkin {
namespace {

template <class T>
double nan_euclidean(const T* row, const double* query, size_t columns, bool squared) {
  double sum = 0, largest = 0, square = 0;
  size_t shared = 0;
  const auto add_up = [&](double scale) {
    sum = largest = 0;
    shared = 0;
    for (size_t c = 0; c < columns; ++c) {
      const double gap = std::abs(row[c] - query[c]) * scale;
      // A branch on the missing values would be mispredicted.
      const uint64_t both = gap == gap;
      const auto known = std::bit_cast<double>(std::bit_cast<uint64_t>(gap) & -both);
      sum += known * known;
      largest = std::max(largest, known);
      shared += both;
    }
    // The product comes first, so that whole numbers which tie on paper tie here.
    square =
        shared == columns ? sum : sum * static_cast<double>(columns) / static_cast<double>(shared);
  };
  add_up(1);
  if (shared == 0 || largest == kInfinity) return kInfinity;
  const bool in_range = largest == 0 || (sum >= kSmallestSum && square < kInfinity);
  if (in_range) return squared ? square : std::sqrt(square);
  const double scale = unit_power_of_two(&largest, 1);
  add_up(scale);
  return squared ? square / scale / scale : std::sqrt(square) / scale;
}

double length(double a, double b) {
  const double square = a * a + b * b;
  return square > kSmallestSquare ? std::sqrt(square) : std::hypot(a, b);
}

// The angle between two points, each a latitude and a longitude in radians. The sine and the cosine
// of half of it are each the root of a sum of two squares. So nothing cancels, whereas the
// textbook's arcsine loses half its digits between opposite points.
double haversine(const double* row, const double* query) {
  const double north = row[0] / 2 - query[0] / 2, middle = row[0] / 2 + query[0] / 2;
  const double east = row[1] / 2 - query[1] / 2;
  const double along = std::cos(east), across = std::sin(east);
  return 2 * std::atan2(length(std::sin(north) * along, std::cos(middle) * across),
                        length(std::cos(north) * along, std::sin(middle) * across));
}

// Takes a row, and a query that it may move into a periodic box. One thread uses it.
using PairFormula = std::function<double(const double*, double*)>;

// The length of (row - query) times the parameters, a matrix with a line for each column.
PairFormula mahalanobis(const Formula& formula, size_t columns) {
  const size_t rank = formula.size / columns;
  require(rank > 0, "mahalanobis needs a matrix");
  const Metric euclidean = make_metric({"minkowski", 2, nullptr, 0}, rank);
  return [=, storage = std::vector<double>(2 * rank)](const double* row,
                                                      const double* query) mutable -> double {
    double* __restrict const whitened = storage.data();
    std::fill_n(whitened, rank, 0);
    for (size_t c = 0; c < columns; ++c) {
      const double gap = row[c] - query[c], *const line = formula.parameters + c * rank;
      for (size_t j = 0; j < rank; ++j) whitened[j] += gap * line[j];
    }
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (!std::all_of(whitened, whitened + rank, is_finite)) return kInfinity;
    return canonical_distance(euclidean, {whitened, 1, rank, Element::float64}, 0, &storage[rank]);
  };
}

PairFormula pair_formula(const Formula& formula, size_t columns) {
  if (is_named(formula, "haversine") && columns == 2) return haversine;
  if (is_named(formula, "mahalanobis")) return mahalanobis(formula, columns);
  return [columns, metric = make_metric(formula, columns)](const double* row, double* query) {
    wrap_query(metric, query, columns);
    return canonical_distance(metric, {row, 1, columns, Element::float64}, 0, query);
  };
}

// The first value is taken off before the mean, so that a large offset costs no digits and a
// constant point becomes exactly zero.
void centre(double* point, size_t columns) {
  const double scale = unit_power_of_two(point, columns), first = point[0] * scale;
  double sum = 0;
  for (size_t c = 0; c < columns; ++c) sum += point[c] = point[c] * scale - first;
  const double mean = sum / static_cast<double>(columns);
  for (size_t c = 0; c < columns; ++c) point[c] -= mean;
}

}  // namespace

double nan_euclidean(const Matrix& rows, size_t row, const double* query, bool squared) {
  return with_values(rows, [&](auto* values) {
    return nan_euclidean(values + row * rows.columns, query, rows.columns, squared);
  });
}

void measure_lists(const Formula& formula, const Matrix& rows, const Matrix& queries,
                   const Lists& lists, double* distances, Team& team) {
  constexpr size_t kStepsPerTask = size_t{1} << 18, kStepsPerPair = 128, kAhead = 8;
  const int64_t *const starts = lists.offsets, *const last = starts + queries.rows;
  const size_t grain = 1 + kStepsPerTask / (kStepsPerPair + rows.columns + formula.size);
  const auto row_at = [&](size_t at) { return static_cast<size_t>(lists.rows[at]); };
  team.for_each(static_cast<size_t>(*last), grain, [&](size_t at, size_t end) {
    const PairFormula distance = pair_formula(formula, rows.columns);
    std::vector<double> row(rows.columns), query(rows.columns);
    while (at < end) {
      const int64_t* const next = std::upper_bound(starts, last, static_cast<int64_t>(at));
      widen_row(queries, static_cast<size_t>(next - starts) - 1, query.data());
      for (; at < std::min(end, static_cast<size_t>(*next)); ++at) {
        if (at + kAhead < end) __builtin_prefetch(row_address(rows, row_at(at + kAhead)));
        widen_row(rows, row_at(at), row.data());
        distances[at] = distance(row.data(), query.data());
      }
    }
  });
}

void centre_rows(const Matrix& rows, double* centred, Team& team) {
  constexpr size_t kValuesPerTask = size_t{1} << 16;
  team.for_each(rows.rows, 1 + kValuesPerTask / rows.columns, [&](size_t row, size_t end) {
    for (; row < end; ++row) {
      widen_row(rows, row, centred + row * rows.columns);
      centre(centred + row * rows.columns, rows.columns);
    }
  });
}

}  // namespace nearkin
