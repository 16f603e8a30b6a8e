// The scan for a few queries: float32 dot products with the rows as they lie, read once for all.
//
// Write x and q for a row and a query in float32, moved to an origin if the distance is Euclidean.
// A coordinate is off by 2^-24 of itself, and a sum takes n = columns / kLanes terms in each lane,
// so x.q is off by under (n + 8) 2^-24 |x| |q|, and x.x likewise. With e = 3 (n + 16) 2^-24, which
// also covers the test's own roundings, a row is farther than R if x.q is below
//
//     Euclidean           ((1 - e) (x.x + q.q) - (1 + e) R^2) / 2
//     cosine              (1 - R - e) |x| |q|
//     the inner product   -R - e |R| - e |x| |q|.
//
// That holds while both squares are in a range in which nothing overflows, and what underflows is
// lost in e. Any other pair is verified.
#pragma once

#include "simd/metric/embed.hpp"

namespace nearkin {
namespace {

class ProductScan {
 public:
  ProductScan(const Frame& frame, Task& task)
      : task_(task),
        data_(*task.data),
        columns_(task.queries.columns),
        vectors_(round_up(columns_, kLanes) / kLanes),
        origin_(take<double>(*task.arena, columns_)),
        narrow_origin_(take<float>(*task.arena, columns_)),
        scratch_(take<double>(*task.arena, columns_)),
        group_(take<Floats>(*task.arena, kLanes * vectors_)),
        queries_(take<Query>(*task.arena, task.count)) {
    const Form form = data_.metric.form;
    const bool moves = form != Form::cosine && form != Form::inner;
    for (size_t c = 0; c < columns_; ++c) {
      origin_[c] = moves ? frame.origin[c] : 0;
      if (data_.rows.element != Element::float32) continue;
      origin_[c] = narrow_origin_[c] = static_cast<float>(origin_[c]);
    }
    for (size_t q = 0; q < task.count; ++q) {
      Query& query = queries_[q];
      query.exact = make_exact(task);
      start_query(task, task.numbers[q], query.exact);
      query.point = take<Floats>(*task.arena, vectors_);
      query.square = lane_sum(narrow(query.exact.point, query.point, 1));
      set_floor(query);
    }
  }

  void run() {
    constexpr size_t kRowsPerCheck = 1024;
    for (size_t first = task_.begin; first < task_.end; first += kLanes) {
      scan_group(first);
      if (task_.work.verified > task_.most_verified) return;
      if (first % kRowsPerCheck == 0) check_in(*task_.team);
    }
    task_.work.screened += task_.count * (task_.end - task_.begin);
    for (size_t q = 0; q < task_.count; ++q) {
      settle(queries_[q].exact.found);
      deliver(queries_[q].exact.found);
    }
  }

 private:
  static constexpr float kLeastSquare = 0x1p-60f, kMostSquare = 0x1p60f;

  struct Query {
    Floats* point;
    float square;
    float by_square, by_norm, constant;  // the terms of the floor under x.q
    Exact exact;
  };

  NEARKIN_APART void set_floor(Query& query) const {
    const double e = 3 * static_cast<double>(vectors_ + 16) * kFloatRounding;
    const double worst = query.exact.found.worst.distance, norm = square_root(double{query.square});
    double by_square = 0, by_norm = 0, constant = 0;
    if (!(query.square > kLeastSquare && query.square < kMostSquare)) {
      constant = -kInfinity;
    } else if (data_.metric.form == Form::cosine) {
      by_norm = (1 - worst - e) * norm;
    } else if (data_.metric.form == Form::inner) {
      by_norm = -e * norm;
      constant = -worst - e * magnitude(worst);
    } else {
      const double radius = proxy_radius(data_, worst);
      by_square = (1 - e) / 2;
      constant = by_square * query.square - (1 + e) / 2 * radius * radius;
    }
    query.by_square = static_cast<float>(by_square);
    query.by_norm = static_cast<float>(by_norm);
    query.constant = static_cast<float>(constant);
  }

  NEARKIN_INLINE Floats moved(const float* point, size_t c) const {
    return load<Floats>(point + c) - load<Floats>(narrow_origin_ + c);
  }
  NEARKIN_INLINE Floats moved(const double* point, size_t c) const {
    using Wide = Vector<double, kLanes>;
    Wide values, origin;
    __builtin_memcpy(&values, point + c, sizeof values);
    __builtin_memcpy(&origin, origin_ + c, sizeof origin);
    return __builtin_convertvector(values - origin, Floats);
  }

  // Writes a point's vectors `step` apart, and returns their squares. The last vector ends with the
  // point, and has zeros where it overlaps the one before.
  template <class T>
  NEARKIN_INLINE Floats narrow(const T* point, Floats* __restrict to, size_t step) const {
    const auto overlap = static_cast<int32_t>(vectors_ * kLanes - columns_);
    const size_t last_column = columns_ - kLanes;
    const Floats last = lane_numbers() >= overlap ? moved(point, last_column) : Floats{};
    Floats squares = last * last;
    for (size_t c = 0; c < last_column; c += kLanes, to += step) {
      const Floats values = *to = moved(point, c);
      squares = multiply_add(values, values, squares);
    }
    *to = last;
    return squares;
  }

  // Lays out the rows from `first` on, one for each lane, and returns their squared norms.
  NEARKIN_INLINE Floats open_group(size_t first, RowId* ids) const {
    const Matrix& rows = data_.rows;
    Floats squares[kLanes];
    for (size_t r = 0; r < kLanes; ++r) {
      const size_t row = ids[r] = held_row(data_, lesser(first + r, task_.end - 1));
      if (rows.element == Element::float32) {
        const float* const point = static_cast<const float*>(rows.data) + row * columns_;
        squares[r] = narrow(point, group_ + r, kLanes);
        continue;
      }
      const double* point = scratch_;
      if (rows.element == Element::float64) {
        point = static_cast<const double*>(rows.data) + row * columns_;
      } else {
        widen_row(rows, row, scratch_);
      }
      squares[r] = narrow(point, group_ + r, kLanes);
    }
    return sum_each(squares);
  }

  NEARKIN_INLINE void scan_group(size_t first) {
    RowId ids[kLanes];
    const Floats squares = open_group(first, ids), norms = square_root(squares);
    const Ints in_range = (squares > kLeastSquare) & (squares < kMostSquare);
    const unsigned present = first_lanes(task_.end - first);
    // Later rows are asked for a little at a time, so that they arrive while the products are
    // taken.
    const char* later =
        row_address(data_.rows, held_row(data_, lesser(first + 2 * kLanes, task_.end - 1)));
    for (Query* query = queries_; query < queries_ + task_.count; ++query) {
      Floats sums[kLanes] = {};
      for (size_t v = 0; v < vectors_; ++v, later += fetched_) {
        __builtin_prefetch(later);
        NEARKIN_UNROLL
        for (size_t r = 0; r < kLanes; ++r) {
          sums[r] = multiply_add(group_[v * kLanes + r], query->point[v], sums[r]);
        }
      }
      const Floats floor =
          multiply_add(squares, splat(query->by_square),
                       multiply_add(norms, splat(query->by_norm), splat(query->constant)));
      const unsigned near = ~lane_bits((sum_each(sums) < floor) & in_range) & present;
      if (near == 0) continue;
      RowId listed[kLanes];
      store_chosen(listed, load<Ints>(ids), near);
      verify(task_, {listed, 0, count_lanes(near), Listing::unfiltered, kLanes}, query->exact);
      set_floor(*query);
    }
  }

  Task& task_;
  const Dataset& data_;
  const size_t columns_, vectors_;
  // The bytes that are asked for with each vector of each query, which come to a group of rows.
  const size_t fetched_ =
      1 + kLanes * row_bytes(data_.rows) / (vectors_ * greater<size_t>(task_.count, 1));
  double* const origin_;
  float* const narrow_origin_;  // the same, if the rows are float32
  double* const scratch_;
  Floats* const group_;  // the first vector of each row, then the second, and so on
  Query* const queries_;
};

}  // namespace
}  // namespace nearkin
