// Metrics that add up one term a column, from left to right, and divide by a second such sum.
//
// Lanes hold rows, so each lane does just what a scalar loop would, and its sums are canonical at
// every level. Only the last step, a division and perhaps a root, waits for a row to pass the test
// `top <= bound * bottom`, whose bound is rounded outward.
#pragma once

#include "../distances/sweep.hpp"
#include "../metric.hpp"
#include "vector.hpp"

namespace nearkin {
namespace {

constexpr size_t kStripVectors = 4;
constexpr size_t kStripRows = kStripVectors * kDoubleLanes;
constexpr double kOutward = 1 + 0x1p-48;
constexpr double kSmallestSum = 0x1p-900;  // below this, underflow may have cost digits
constexpr double kEndless = __builtin_inf();

// The columns in which a query has a value.
struct Present {
  size_t count;
  size_t* columns;
  double* values;
};

// Gives the scalar code a pair's row, and room for its differences.
struct Pair {
  const double* row;  // its values lie kStripRows apart
  const Present* query;
  double* scratch;
};

template <bool kSquared>
struct NanEuclidean {
  double columns;

  static NEARKIN_INLINE void add(Doubles x, Doubles q, Doubles& top, Longs& shared) {
    const Doubles gap = x - q;
    top += greater(gap * gap, Doubles{});  // NaN gives the second
    shared -= x == x;
  }
  double bound(double distance) const {
    return (kSquared ? distance : distance * distance) / columns * kOutward + kSmallestSum;
  }
  double finish(double sum, double shared, const Pair& pair) const {
    if (shared == 0) return kEndless;
    const double square = widened(sum, shared);
    if (sum >= kSmallestSum && square < kEndless) return kSquared ? square : square_root(square);
    return rescaled(shared, pair);
  }

 private:
  // The product comes first, so that whole numbers which tie on paper tie here.
  double widened(double sum, double shared) const {
    return shared == columns ? sum : sum * columns / shared;
  }

  NEARKIN_APART double rescaled(double shared, const Pair& pair) const {
    const Present& query = *pair.query;
    double* const gaps = pair.scratch;
    for (size_t i = 0; i < query.count; ++i) {
      const double gap = pair.row[query.columns[i] * kStripRows] - query.values[i];
      gaps[i] = gap == gap ? gap : 0;
      if (magnitude(gap) == kEndless) return kEndless;
    }
    const double scale = unit_power_of_two(gaps, query.count);
    double sum = 0;
    for (size_t i = 0; i < query.count; ++i) sum += (gaps[i] * scale) * (gaps[i] * scale);
    const double square = widened(sum, shared);
    return kSquared ? square / scale / scale : square_root(square) / scale;
  }
};

struct Ratio {
  static double bound(double distance) { return distance * kOutward + kSmallestSum; }
  static double finish(double top, double bottom, const Pair&) {
    return top > 0 ? top / bottom : 0;
  }
};

struct Hamming : Ratio {
  static NEARKIN_INLINE void add(Doubles x, Doubles q, Longs& unequal, Longs& columns) {
    unequal -= x != q;
    columns += 1;
  }
};

struct Canberra : Ratio {
  static NEARKIN_INLINE void add(Doubles x, Doubles q, Doubles& top, Doubles& one) {
    const Doubles size = magnitude(x) + magnitude(q);
    one = splat(1.0);
    top += magnitude(x - q) / (size > 0 ? size : one);
  }
};

struct BrayCurtis : Ratio {
  static NEARKIN_INLINE void add(Doubles x, Doubles q, Doubles& top, Doubles& bottom) {
    top += magnitude(x - q);
    bottom += magnitude(x) + magnitude(q);
  }
};

NEARKIN_INLINE Doubles as_doubles(Doubles sums) { return sums; }

// A count below 2^52, written into the digits of 2^52, is that much above it.
NEARKIN_INLINE Doubles as_doubles(Longs counts) {
  return bits_as<Doubles>(counts | bits_as<int64_t>(0x1p52)) - 0x1p52;
}

Present present_columns(const Matrix& queries, size_t query, Arena& arena) {
  Present present = {0, take<size_t>(arena, queries.columns), take<double>(arena, queries.columns)};
  widen_row(queries, query, present.values);
  for (size_t c = 0; c < queries.columns; ++c) {
    const double value = present.values[c];
    present.columns[present.count] = c;
    present.values[present.count] = value;
    present.count += value == value;
  }
  return present;
}

// Lays rows out in strips, each column by column. The last strip is filled up with the last row.
void fill_strips(const Matrix& rows, size_t begin, size_t end, double* strips) {
  const size_t columns = rows.columns;
  with_values(rows, [&](auto* values) {
    for (size_t i = 0; i < round_up(end - begin, kStripRows); ++i) {
      const auto* const row = values + lesser(begin + i, end - 1) * columns;
      double* const lane = strips + i / kStripRows * kStripRows * columns + i % kStripRows;
      for (size_t c = 0; c < columns; ++c) lane[c * kStripRows] = row[c];
    }
  });
}

// Fills in a strip's sums, and returns a bit for each row that may be wanted.
template <class Top, class Bottom, class Terms>
NEARKIN_INLINE unsigned sum_strip(const double* strip, const Present& query, double bound,
                                  double* tops, double* bottoms) {
  Top top[kStripVectors] = {};
  Bottom bottom[kStripVectors] = {};
  for (size_t i = 0; i < query.count; ++i) {
    const double* const column = strip + query.columns[i] * kStripRows;
    const Doubles q = splat(query.values[i]);
    NEARKIN_UNROLL
    for (size_t v = 0; v < kStripVectors; ++v) {
      Terms::add(load<Doubles>(column + v * kDoubleLanes), q, top[v], bottom[v]);
    }
  }
  unsigned beyond = 0;  // two bits a row
  NEARKIN_UNROLL
  for (size_t v = 0; v < kStripVectors; ++v) {
    const Doubles above = as_doubles(top[v]), below = as_doubles(bottom[v]);
    store(tops + v * kDoubleLanes, above);
    store(bottoms + v * kDoubleLanes, below);
    beyond |= lane_bits(bits_as<Ints>(above > bound * below)) << v * kLanes;
  }
  return ~beyond & 0x55555555u >> (32 - 2 * kStripRows);
}

template <class Top, class Bottom, class Terms>
void sweep_strips(Terms terms, const Matrix& rows, const Matrix& queries, const Sweep& sweep) {
  constexpr size_t kBlockValues = 3072;  // these stay in the first cache
  const size_t columns = rows.columns, block = round_up(1 + kBlockValues / columns, kStripRows);
  double* const strips = take<double>(*sweep.arena, block * columns);
  double* const scratch = take<double>(*sweep.arena, columns);
  Present* const present = take<Present>(*sweep.arena, sweep.count);
  for (size_t q = 0; q < sweep.count; ++q) {
    present[q] = present_columns(queries, sweep.first + q, *sweep.arena);
  }

  for (size_t begin = sweep.begin; begin < sweep.end; begin += block) {
    const size_t end = lesser(begin + block, sweep.end);
    fill_strips(rows, begin, end, strips);
    for (size_t q = 0; q < sweep.count; ++q) {
      Collector& found = sweep.found[q];
      double bound = terms.bound(found.worst.distance);
      for (size_t first = begin; first < end; first += kStripRows) {
        const double* const strip = strips + (first - begin) * columns;
        double tops[kStripRows], bottoms[kStripRows];
        unsigned near = sum_strip<Top, Bottom, Terms>(strip, present[q], bound, tops, bottoms);
        for (; near; near &= near - 1) {
          const size_t lane = static_cast<size_t>(__builtin_ctz(near)) / 2, row = first + lane;
          if (row >= end || !allows(sweep, row)) continue;
          const Pair pair = {strip + lane, present + q, scratch};
          const double distance = terms.finish(tops[lane], bottoms[lane], pair);
          if (offer(found, {distance, static_cast<RowId>(row)})) {
            bound = terms.bound(found.worst.distance);
          }
        }
      }
    }
    check_in(*sweep.team);
  }
}

void sweep_columns(ColumnMetric metric, const Matrix& rows, const Matrix& queries,
                   const Sweep& sweep) {
  const auto columns = static_cast<double>(rows.columns);
  switch (metric) {
    case ColumnMetric::nan_euclidean:
      return sweep_strips<Doubles, Longs>(NanEuclidean<false>{columns}, rows, queries, sweep);
    case ColumnMetric::nan_squared:
      return sweep_strips<Doubles, Longs>(NanEuclidean<true>{columns}, rows, queries, sweep);
    case ColumnMetric::hamming:
      return sweep_strips<Longs, Longs>(Hamming{}, rows, queries, sweep);
    case ColumnMetric::canberra:
      return sweep_strips<Doubles, Doubles>(Canberra{}, rows, queries, sweep);
    case ColumnMetric::braycurtis:
      return sweep_strips<Doubles, Doubles>(BrayCurtis{}, rows, queries, sweep);
  }
}

}  // namespace
}  // namespace nearkin
