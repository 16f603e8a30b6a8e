#include "metric/metric.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace nearkin {
namespace {

template <class Term>
double canonical_sum(size_t columns, Term term) {
  double lanes[kSumLanes] = {};
  const size_t grouped = columns - columns % kSumLanes;
  for (size_t c = 0; c < grouped; ++c) lanes[c % kSumLanes] += term(c);
  for (size_t half = kSumLanes / 2; half > 0; half /= 2) {
    for (size_t j = 0; j < half; ++j) lanes[j] += lanes[j + half];
  }
  double sum = lanes[0];
  for (size_t c = grouped; c < columns; ++c) sum += term(c);
  return sum;
}

double power(const Metric& metric, double base) {
  if (metric.form == Form::general) return std::pow(base, metric.p);
  const int halves = static_cast<int>(2 * metric.p);
  double result = halves % 2 ? std::sqrt(base) : 1;
  for (int whole = halves / 2; whole > 0; whole /= 2, base *= base) {
    if (whole % 2) result *= base;
  }
  return result;
}

// Capped, so that the scale and its inverse are both ordinary numbers.
double inverse_power_of_two(double magnitude) {
  return std::ldexp(1.0, std::clamp(-std::ilogb(magnitude), -1022, 1022));
}

template <class T>
double minkowski(const Metric& metric, const T* row, const double* query, size_t columns) {
  const auto weight = [&](size_t c) { return metric.weights ? metric.weights[c] : 1.0; };
  const auto gap = [&](size_t c) {
    const double direct = weight(c) > 0 ? std::abs(row[c] - query[c]) : 0.0;
    return metric.periods ? std::min(direct, metric.periods[c] - direct) : direct;
  };
  const auto sum_of = [&](auto rescale) {
    return canonical_sum(columns,
                         [&](size_t c) { return weight(c) * power(metric, rescale(gap(c))); });
  };

  if (metric.p <= kLargestPlainPower) {
    const double sum = sum_of([](double value) { return value; });
    if (metric.form == Form::squared) return sum;
    if (sum >= metric.smallest_sum && sum < kInfinity) return canonical_root(metric, sum);
  }
  double largest = 0;
  for (size_t c = 0; c < columns; ++c) largest = std::max(largest, gap(c));
  if (metric.form == Form::chebyshev || largest == 0 || largest == kInfinity) return largest;
  if (metric.p > kLargestPlainPower) {
    return largest * std::pow(sum_of([&](double value) { return value / largest; }), 1 / metric.p);
  }
  const double scale = inverse_power_of_two(largest);
  return canonical_root(metric, sum_of([&](double value) { return value * scale; })) / scale;
}

template <class T>
double unit_scale(const T* point, size_t columns) {
  double largest = 0;
  for (size_t c = 0; c < columns; ++c)
    largest = std::max(largest, std::abs(static_cast<double>(point[c])));
  return largest > 0 ? inverse_power_of_two(largest) : 1;
}

template <class T>
double cosine(const T* row, const double* query, size_t columns) {
  const auto dot = [&](auto* a, double a_scale, auto* b, double b_scale) {
    return canonical_sum(columns, [&](size_t c) { return (a[c] * a_scale) * (b[c] * b_scale); });
  };
  const auto scale_of = [&](auto* point) {
    const double square = dot(point, 1, point, 1);
    return square >= kSmallestSquare && square <= kLargestSquare ? 1 : unit_scale(point, columns);
  };
  const double x = scale_of(row), q = scale_of(query);
  const double squares = dot(row, x, row, x) * dot(query, q, query, q);
  if (squares == 0) return 1;
  return std::clamp(1 - dot(row, x, query, q) / std::sqrt(squares), 0.0, 2.0);
}

// Where a product or a partial sum overflows, the sum is taken again of products 2^1080 times
// smaller, none of which can. So it is never NaN, and infinite only if it is beyond float64.
template <class T>
double inner(const T* row, const double* query, size_t columns) {
  const auto dot = [&](double scale) {
    return canonical_sum(columns, [&](size_t c) { return (row[c] * scale) * (query[c] * scale); });
  };
  const double plain = dot(1);
  return 0 - (std::isfinite(plain) ? plain : dot(0x1p-540) * 0x1p540 * 0x1p540);
}

Form minkowski_form(double p) {
  if (p == 1) return Form::manhattan;
  if (p == 2) return Form::euclidean;
  if (p == kInfinity) return Form::chebyshev;
  return p <= kLargestPlainPower && 2 * p == std::floor(2 * p) ? Form::multiplied : Form::general;
}

}  // namespace

Metric make_metric(const Formula& formula, size_t columns) {
  const double* const weights = formula.parameters;
  require(formula.p > 0 && (!weights || formula.size == columns), "bad p or weights");
  if (is_named(formula, "periodic")) {
    const auto fits = [](double side) {
      return side > 0 && (side <= kLongestPeriod || side == kInfinity);
    };
    require(weights && std::all_of(weights, weights + columns, fits), "bad periods");
    return {minkowski_form(formula.p), formula.p, nullptr, kSmallestSum, formula.parameters};
  }
  const double heaviest = weights ? *std::max_element(weights, weights + columns) : 1;
  const double smallest_sum = kSmallestSum * std::max(heaviest, 1.0);
  if (is_named(formula, "cosine")) return {Form::cosine, 2, nullptr, smallest_sum};
  if (is_named(formula, "inner_product")) return {Form::inner, 2, nullptr, smallest_sum};
  if (is_named(formula, "sqeuclidean")) return {Form::squared, 2, weights, smallest_sum};
  require(is_named(formula, "minkowski"), "unknown formula");
  return {minkowski_form(formula.p), formula.p, weights, smallest_sum};
}

void wrap_query(const Metric& metric, double* query, size_t columns) {
  for (size_t c = 0; metric.periods && c < columns; ++c) {
    const double period = metric.periods[c];
    if (period == kInfinity || (query[c] >= 0 && query[c] < period)) continue;
    query[c] = std::fmod(query[c], period);
    if (query[c] < 0) query[c] += period;
    if (query[c] == period) query[c] = 0;  // The sum was rounded up.
  }
}

double canonical_root(const Metric& metric, double sum) {
  if (metric.form == Form::manhattan) return sum;
  if (metric.form == Form::euclidean) return std::sqrt(sum);
  const double root = std::pow(sum, 1 / metric.p);
  if (!std::isnormal(root)) return root;
  // A short root is returned as it is, so that the cube root of 1000 is 10 and within a radius
  // of 10.
  const double shortened =
      std::bit_cast<double>((std::bit_cast<uint64_t>(root) + 0x800) & ~uint64_t{0xfff});
  if (power(metric, shortened) == sum) return shortened;
  // 1 / p is rounded, which costs pow() digits in proportion to log(sum). A Newton step wins them
  // back.
  const double raised = power(metric, root), step = root * ((sum - raised) / raised / metric.p);
  return std::isfinite(step) ? root + step : root;
}

double canonical_distance(const Metric& metric, const Matrix& rows, size_t row,
                          const double* query) {
  return with_values(rows, [&](auto* values) {
    const auto* point = values + row * rows.columns;
    if (metric.form == Form::inner) return inner(point, query, rows.columns);
    return metric.form == Form::cosine ? cosine(point, query, rows.columns)
                                       : minkowski(metric, point, query, rows.columns);
  });
}

double unit_power_of_two(const double* point, size_t columns) { return unit_scale(point, columns); }

}  // namespace nearkin
