// The canonical distance of each metric: the definition that every engine reproduces bit for bit.
#pragma once

#include "support/matrix.hpp"
#include "support/rounding.hpp"
#include "support/services.hpp"

namespace nearkin {

// A metric as the Python layer names it. What the parameters mean depends on the name.
struct Formula {
  const char* name;
  double p;
  const double* parameters;
  size_t size;
};

static inline bool is_named(const Formula& formula, const char* name) {
  return __builtin_strcmp(formula.name, name) == 0;
}

enum class Form {
  manhattan,
  euclidean,
  squared,  // the Euclidean sum without its root
  chebyshev,
  multiplied,  // p is a small multiple of one half: powers by multiplication and one square root
  general,     // any other p: powers by pow()
  cosine,
  inner,  // the inner product, negated: the only distance that can be below 0
};

struct Metric {
  Form form;
  double p;
  const double* weights;  // one per column, or null
  double smallest_sum;    // in a powered sum below this, underflow may have cost digits
  // The sides of a periodic box, in which all rows lie; infinite where a column doesn't wrap.
  const double* periods = nullptr;
};

// A longer period could overflow a query's image.
constexpr double kLongestPeriod = 0x1p1000;

// The summation order. Lane j adds up columns j, j + 8, ... of the whole groups of eight; the lanes
// fold in halves; the columns left over are then added one by one.
constexpr size_t kSumLanes = 8;

// Above this p, differences are always divided by the largest, since no one power of two keeps
// their powers in range.
constexpr double kLargestPlainPower = 64;

// A squared norm between these leaves cosine's product of two of them in range.
constexpr double kSmallestSquare = 0x1p-450;
constexpr double kLargestSquare = 0x1p450;

// Underflow costs a sum that is above this no digits.
constexpr double kSmallestSum = 0x1p-900;

// For "minkowski", "sqeuclidean", "cosine" or "inner_product". It borrows the parameters, which are
// the weights. "periodic" is Minkowski whose parameters are the periods.
Metric make_metric(const Formula& formula, size_t columns);

// Moves a query into the periodic box, as every distance from it assumes.
void wrap_query(const Metric& metric, double* query, size_t columns);

double canonical_distance(const Metric& metric, const Matrix& rows, size_t row,
                          const double* query);

// The distance of a Minkowski sum that is in range.
double canonical_root(const Metric& metric, double sum);

// The power of two that brings the point's largest magnitude near to 1.
double unit_power_of_two(const double* point, size_t columns);

}  // namespace nearkin
