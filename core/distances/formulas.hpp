// The canonical formulas of the metrics that are searched through transformed rows or a screen.
#pragma once

#include <vector>

#include "../metric.hpp"

namespace nearkin {

// The angle between two points, each a latitude and a longitude in radians.
double haversine(const double* row, const double* query);

// The length of (row - query) times a matrix, which has one line a column.
class Mahalanobis {
 public:
  explicit Mahalanobis(const Matrix& whitener);
  double operator()(const double* row, const double* query);

 private:
  const Matrix whitener_;
  const Metric euclidean_;
  const std::vector<double> origin_;
  std::vector<double> whitened_;
};

// Takes the point's mean from it, up to a power of two. Correlation is the cosine of such points.
void centre(double* point, size_t columns);

}  // namespace nearkin
