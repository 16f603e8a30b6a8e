#include "formulas.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "sweep.hpp"

namespace nearkin {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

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
  const bool in_range = largest == 0 || (sum >= 0x1p-900 && square < kInfinity);
  if (in_range) return squared ? square : std::sqrt(square);
  const double scale = unit_power_of_two(&largest, 1);
  add_up(scale);
  return squared ? square / scale / scale : std::sqrt(square) / scale;
}

double length(double a, double b) {
  const double square = a * a + b * b;
  return square > kSmallestSquare ? std::sqrt(square) : std::hypot(a, b);
}

}  // namespace

double nan_euclidean(const Matrix& rows, size_t row, const double* query, bool squared) {
  return with_values(rows, [&](auto* values) {
    return nan_euclidean(values + row * rows.columns, query, rows.columns, squared);
  });
}

// The sine and the cosine of half the angle are each the root of a sum of two squares. So nothing
// cancels, whereas the textbook's arcsine loses half its digits between opposite points.
double haversine(const double* row, const double* query) {
  const double north = row[0] / 2 - query[0] / 2, middle = row[0] / 2 + query[0] / 2;
  const double east = row[1] / 2 - query[1] / 2;
  const double along = std::cos(east), across = std::sin(east);
  return 2 * std::atan2(length(std::sin(north) * along, std::cos(middle) * across),
                        length(std::cos(north) * along, std::sin(middle) * across));
}

Mahalanobis::Mahalanobis(const Matrix& whitener)
    : whitener_(whitener),
      euclidean_(make_metric(Form::general, 2, nullptr, whitener.columns)),
      origin_(whitener.columns),
      whitened_(whitener.columns) {}

double Mahalanobis::operator()(const double* row, const double* query) {
  const size_t rank = whitener_.columns;
  double* __restrict const whitened = whitened_.data();
  std::fill_n(whitened, rank, 0);
  for (size_t c = 0; c < whitener_.rows; ++c) {
    const double* const line = static_cast<const double*>(whitener_.data) + c * rank;
    const double gap = row[c] - query[c];
    for (size_t j = 0; j < rank; ++j) whitened[j] += gap * line[j];
  }
  if (!std::all_of(whitened, whitened + rank, [](double value) { return std::isfinite(value); })) {
    return kInfinity;
  }
  return canonical_distance(euclidean_, {whitened, 1, rank, Element::float64}, 0, origin_.data());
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

}  // namespace nearkin
