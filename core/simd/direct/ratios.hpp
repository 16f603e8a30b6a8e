// Metrics that add up one term per column, from left to right, and divide by a second such sum.
//
// Lanes hold rows, so each lane does just what a scalar loop would, and its sums are canonical at
// every level. Only the division waits for a row to pass `top <= bound * bottom`, whose bound is
// rounded outward.
#pragma once

#include "simd/direct/strips.hpp"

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
  constexpr double kNoFraction = 0x1p52;
  return bits_as<Doubles>(counts | bits_as<int64_t>(kNoFraction)) - kNoFraction;
}

struct AsGiven {
  static double lay(double value, size_t) { return value; }
};

template <class Terms>
struct RatioScan : AsGiven {
  using Layout = AsGiven;
  using Value = double;
  using Query = const double*;
  static constexpr size_t kRows = kStripVectors * kDoubleLanes;

  size_t columns;

  static Query pack(const double* query, Arena&) { return query; }

  NEARKIN_INLINE void offer_strip(const double* strip, Query query, const Offers& offers) const {
    typename Terms::Sums top[kStripVectors] = {}, bottom[kStripVectors] = {};
    for (size_t c = 0; c < columns; ++c) {
      NEARKIN_UNROLL
      for (size_t v = 0; v < kStripVectors; ++v) {
        const Doubles x = load<Doubles>(strip + c * kRows + v * kDoubleLanes);
        Terms::add(x, splat(query[c]), top[v], bottom[v]);
      }
    }
    const double bound = offers.found.worst.distance * (1 + 32 * kDoubleRounding) + kSmallestSum;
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

template <class Terms>
void scan_ratio(const Formula&, const Matrix& rows, Task& task) {
  scan_strips(RatioScan<Terms>{{}, rows.columns}, rows, task);
}

}  // namespace
}  // namespace nearkin
