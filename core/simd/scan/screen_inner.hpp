// The inner product's screen: dot products of the L2 screens' codes.
//
// A row's proxy point is y = s (x - o), in the frame, and a query's is u = t q, for a power of two
// t. The reduced distance is -y.u = s (t (-x.q) + o.u), which has either sign. Write y' and u' for
// the points that the codes stand for, and r for the residuals. By Cauchy-Schwarz,
//
//     y.u = y'.u' + (y - y').u + y'.(u - u') <= y'.u' + r(y) |u| + |y'| r(u).
//
// Every term follows the row's own step, so a long row doesn't loosen the bound of a short one.
// The sweep takes r(y) and |y'| as the largest in steps of any row. Clamping can lower a product,
// so a row that the frame has clamped is never rejected.
#pragma once

#include "simd/scan/encode_l2.hpp"
#include "simd/scan/sweep.hpp"

namespace nearkin {
namespace {

// The canonical sum is within g sum |x q| of x.q, with g = (columns + 1) 2^-53, and underflow adds
// less than the smallest normal number. Since |x| <= |o| + |y| / s in each column, that is at most
// g (s sum |o u| + |y| |u|) when reduced. The first part goes into `shift`, with the like error of
// o.u itself, and the second is far below the float32 slack in r(y).
struct ReducedProduct {
  static constexpr bool kSigned = true;
  double row_scale, query_scale;  // s and t
  double shift;                   // at least o.u, and the errors above
  float slack;                    // by which a limit may exceed the reduced distance

  // Leaves u in `point`.
  void prepare(const Frame& frame, const double* query, size_t columns, double* point) {
    row_scale = frame.scale;
    query_scale = unit_power_of_two(query, columns);
    double size = 0;
    for (size_t c = 0; c < columns; ++c) {
      point[c] = query[c] * query_scale;
      size += magnitude(frame.origin[c]) * (magnitude(point[c]) + kSmallestDouble);
    }
    const double error = size * static_cast<double>(columns + 4) * 4 * kDoubleRounding +
                         kSmallestDouble * (1 + query_scale);
    shift = canonical_dot(frame.origin, point, columns) + error;
    slack = rounded_up(2 * (error * row_scale + kUnderflow));
  }

  // Raising a distance is safe, and keeps one that overflowed from hiding its ties.
  NEARKIN_INLINE float limit(double distance) const {
    constexpr double kLowest = -0x1p1023;
    const double scaled = greater(greater(distance, kLowest) * query_scale, kLowest);
    return signed_rounded_up((scaled + shift) * row_scale + kUnderflow);
  }
  NEARKIN_INLINE float expected_limit(float estimate) const {
    return estimate + __builtin_fabsf(estimate) * (64 * kFloatRounding) + slack;
  }

 private:
  // Above the product of any query with a row whose squared norm underflows.
  static constexpr double kUnderflow = 0x1p-44;
};

template <class Sums>
class InnerScreen {
 public:
  using Query = Search<ReducedProduct, true>;
  static constexpr size_t kQueries = kTileQueries, kVectors = kVectorsOf<Sums>;

  struct PackedQuery {
    float step;
    float norm;   // |u|, rounded up
    float error;  // a bound on |y'| r(u) / step(y), and on the float32 roundings of the test
  };
  struct Tile {
    typename Sums::Word* words;
    PackedQuery queries[kQueries];
  };

  InnerScreen(const Codes& codes, Task& task)
      : codes_(codes),
        task_(task),
        encoder_(*task.data, codes, *task.arena),
        point_(take<double>(*task.arena, task.queries.columns)),
        likely_share_(likely_share(task.queries.columns)) {}

  size_t block() const { return block_rows(codes_.words * sizeof(typename Sums::Word)); }
  void open(size_t, size_t) const {}
  Tile make_tile() const { return {take_tile<Sums>(*task_.arena, codes_.words), {}}; }
  void allocate(Query& query) const { query.allocate(task_, shortlist_entries(task_)); }

  void pack(Tile& tile, const size_t*, Query* queries, size_t count) const {
    for (size_t q = 0; q < count; ++q) {
      queries[q].reduced.prepare(codes_.frame, queries[q].exact.point, task_.queries.columns,
                                 point_);
      encoder_.load_unmoved(q, point_);
      const L2Point point = encoder_.encode(q, 0);
      const float norm = __builtin_sqrtf(point.true_square) * (1 + kSquareSlack);
      tile.queries[q] = {point.step, norm, product_error(point) * codes_.most_norm_steps};
      encoder_.place(tile.words + q, codes_.words);
    }
  }

  template <size_t kUsed>
  NEARKIN_APART void sweep(const Tile& tile, const float* limits, size_t begin, size_t end,
                           Hit<kVectors>** hits) const {
    struct Terms {
      float step, margin, floor;
    } terms[kUsed];
    for (size_t q = 0; q < kUsed; ++q) {
      const PackedQuery& query = tile.queries[q];
      terms[q] = {query.step, query.norm * codes_.most_residual_steps + query.error, -limits[q]};
    }
    const Codes codes = codes_;
    const auto score = [&](const Terms& query, WideFloats dots, size_t at) NEARKIN_IN_PLACE {
      const WideFloats reach = multiply_add(dots, splat_wide(query.step), splat_wide(query.margin));
      return multiply_add(reach, load<WideFloats>(codes.step + at),
                          load<WideFloats>(codes.rest + at));
    };
    sweep_codes<Sums>(codes, tile.words, begin, end, terms, hits, score);
  }

  NEARKIN_INLINE Keys keys(const Tile& tile, size_t slot, Floats dots, size_t at) const {
    const PackedQuery& query = tile.queries[slot];
    const Floats step = load<Floats>(codes_.step + at), coded = -(dots * query.step * step);
    const Floats error = load<Floats>(codes_.residual + at) * query.norm + step * query.error;
    return {coded - error - load<Floats>(codes_.rest + at), coded + error * likely_share_};
  }

 private:
  const Codes& codes_;
  Task& task_;
  const L2Encoder<Sums> encoder_;
  double* const point_;
  const float likely_share_;
};

}  // namespace
}  // namespace nearkin
