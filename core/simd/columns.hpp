// Metrics that add up one term a column, from left to right, and divide by a second such sum.
//
// Lanes hold rows, so each lane does just what a scalar loop would, and its sums are canonical at
// every level. Only the division waits for a row to pass `top <= bound * bottom`, whose bound is
// rounded outward.
#pragma once

#include "strips.hpp"

namespace nearkin {
namespace {

struct Hamming {
  using Sums = Longs;
  static NEARKIN_INLINE void add(Doubles x, Doubles q, Longs& unequal, Longs& columns) {
    unequal -= x != q;
    columns += 1;
  }
};

struct Canberra {
  using Sums = Doubles;
  static NEARKIN_INLINE void add(Doubles x, Doubles q, Doubles& top, Doubles& one) {
    const Doubles size = magnitude(x) + magnitude(q);
    one = splat(1.0);
    top += magnitude(x - q) / (size > 0 ? size : one);
  }
};

struct BrayCurtis {
  using Sums = Doubles;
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

template <class Terms>
struct RatioScan {
  using Value = double;
  using Query = const double*;
  static constexpr size_t kRows = kStripVectors * kDoubleLanes;

  size_t columns;

  static double lay(double value, size_t) { return value; }
  static Query seat(const double* query, Arena&) { return query; }

  NEARKIN_INLINE void offer_strip(const double* strip, Query query, const Offers& offers) const {
    typename Terms::Sums top[kStripVectors] = {}, bottom[kStripVectors] = {};
    for (size_t c = 0; c < columns; ++c) {
      NEARKIN_UNROLL
      for (size_t v = 0; v < kStripVectors; ++v) {
        const Doubles x = load<Doubles>(strip + c * kRows + v * kDoubleLanes);
        Terms::add(x, splat(query[c]), top[v], bottom[v]);
      }
    }
    const double bound = offers.found.worst.distance * (1 + 0x1p-48) + 0x1p-900;
    NEARKIN_UNROLL
    for (size_t v = 0; v < kStripVectors; ++v) {
      const Doubles above = as_doubles(top[v]), below = as_doubles(bottom[v]);
      if (!lane_bits(bits_as<Ints>(~(above > bound * below)))) continue;
      const Doubles distances = above / (below > 0 ? below : splat(1.0));
      for (size_t lane = 0; lane < kDoubleLanes; ++lane) {
        offers.make(v * kDoubleLanes + lane, [&](size_t) { return distances[lane]; });
      }
    }
  }
};

void sweep_columns(ColumnMetric metric, const Matrix& rows, const Matrix& queries,
                   const Sweep& sweep) {
  switch (metric) {
    case ColumnMetric::hamming:
      return sweep_strips(RatioScan<Hamming>{rows.columns}, rows, queries, sweep);
    case ColumnMetric::canberra:
      return sweep_strips(RatioScan<Canberra>{rows.columns}, rows, queries, sweep);
    case ColumnMetric::braycurtis:
      return sweep_strips(RatioScan<BrayCurtis>{rows.columns}, rows, queries, sweep);
  }
}

}  // namespace
}  // namespace nearkin
