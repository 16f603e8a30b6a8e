#include "formulas.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nearkin {
namespace {

double length(double a, double b) {
  const double square = a * a + b * b;
  return square > kSmallestSquare ? std::sqrt(square) : std::hypot(a, b);
}

}  // namespace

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
    return std::numeric_limits<double>::infinity();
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
