// The L2 screens: dot products of integer codes.
//
// Write x' for the point that a row's codes stand for, and r for its residual. A row within R of
// the query has |q' - x'| <= R + r(q) + r(x). With R taking in r(q), squaring gives the test
//
//     (|x'|^2 - r(x)^2) - step(x) * (2 step(q) dot + 2 R r(x) / step(x)) <= R^2 - |q'|^2,
//
// in which the first bracket is the row's stored bias, and r(x) / step(x) is replaced by its
// largest value over all rows. That leaves two multiply-adds per vector.
//
// A query far outside the rows has a residual that dwarfs the gaps between them. There the rounding
// is charged to the dot product instead: |q - x'|^2 >= |q|^2 + |x'|^2 - 2 q'.x' - 2 r(q) |x'|. Its
// reduced distance is |q - x|^2 - |q|^2, which is at least that for x' less 2 r(x) |q - x'|.
//
// With a projection, a point is its leading components and the length of the rest, its tail. That
// map never increases a distance, and the tail is one more column of the dot product.
//
// Dominant columns have no codes, and no part in the norms above. Their squared differences are
// added to the left of the test.
#pragma once

#include "simd/scan/encode_l2.hpp"
#include "simd/scan/sweep.hpp"

namespace nearkin {
namespace {

// What a screen has besides its codes.
enum class Besides { nothing, tail, dominant_columns };

template <class Sums, Besides kBesides = Besides::nothing>
class L2Screen {
  static constexpr bool kProjected = kBesides == Besides::tail;
  static constexpr bool kDominant = kBesides == Besides::dominant_columns;
  static constexpr bool kServesFar = kBesides == Besides::nothing;

 public:
  using Query = Search<PlainDistance<true>, true>;
  static constexpr size_t kQueries = kTileQueries, kVectors = kVectorsOf<Sums>;

  struct PackedQuery {
    float step;           // twice the query's
    float tail;           // likewise
    float square;         // |q'|^2 rounded down, or for a far query |q|^2 rounded up
    float near_residual;  // r(q), or 0 for a far query
    // For a far query, a bound on 2 r(q) |x'| / step(x) and on the roundings of the product.
    float far_error;
    bool far;
    // Its dominant values, or its sketch.
    float floats[kDominant ? Dominant::kMost : kProjected ? kSketchColumns : 1];
  };
  struct Tile {
    typename Sums::Word* words;
    PackedQuery queries[kQueries];
  };

  L2Screen(const Codes& codes, Task& task)
      : codes_(codes),
        task_(task),
        encoder_(*task.data, codes, *task.arena),
        biases_(kDominant ? take<float>(*task.arena, kQueries * kPaddedRing) : nullptr),
        likely_share_(likely_share(task.queries.columns)) {}

  size_t block() const {
    const size_t rows = block_rows(codes_.words * sizeof(typename Sums::Word));
    return kDominant ? lesser(rows, kRing) : rows;
  }
  void open(size_t, size_t) const {}
  Tile make_tile() const { return {take_tile<Sums>(*task_.arena, codes_.words), {}}; }

  void allocate(Query& query) const { query.allocate(task_, shortlist_entries(task_)); }

  void pack(Tile& tile, const size_t* numbers, Query* queries, size_t count) const {
    for (size_t q = 0; q < count; ++q) encoder_.load_member(q, task_.queries, numbers[q]);
    encoder_.project(count);
    for (size_t q = 0; q < count; ++q) {
      const L2Point point = encoder_.encode(q, 0);
      const bool far = kServesFar && point.true_square > 6 * codes_.usual_square;
      const double offset = far ? encoder_.unrounded_square(task_.queries, numbers[q]) : 0;
      queries[q].reduced.prepare(*task_.data, codes_.frame, offset);
      PackedQuery& query = tile.queries[q];
      query = {2 * point.step,
               2 * point.tail,
               point.coded_square * (1 - kSquareSlack),
               point.residual,
               0,
               offset > 0,
               {}};
      if (query.far) {
        query.square = rounded_up(offset);
        query.near_residual = 0;
        query.far_error = 2 * product_error(point) * codes_.most_norm_steps;
      }
      for (size_t j = 0; kDominant && j < codes_.dominant.count; ++j) {
        query.floats[j] = encoder_.dominants(q)[j];
      }
      if (kProjected && codes_.clusters.groups) encoder_.write_sketch(q, point.tail, query.floats);
      encoder_.place(tile.words + q, codes_.words);
    }
  }

  template <size_t kUsed, class AnyHit>
  NEARKIN_APART void sweep(const Tile& tile, const float* limits, size_t begin, size_t end,
                           AnyHit** hits) const {
    struct Terms {
      float step, tail, margin, floor;
      const float* biases;
    } terms[kUsed];
    for (size_t q = 0; q < kUsed; ++q) {
      const PackedQuery& query = tile.queries[q];
      const float reach = query.far ? __builtin_sqrtf(greater(query.square + limits[q], 0.0f))
                                    : limits[q] + query.near_residual;
      const float radius = lesser(reach * (1 + kSquareSlack), kBeyondAll);
      terms[q] = {query.step, query.tail, 2 * radius * codes_.most_residual_steps + query.far_error,
                  query.far ? -limits[q] : query.square - radius * radius, biases_of(q)};
      if constexpr (kDominant) add_dominant(query.floats, begin, end, biases_of(q));
    }
    const Codes codes = codes_;
    // The test above, with both sides negated.
    const auto score = [&](const Terms& query, WideFloats dots, size_t at) NEARKIN_IN_PLACE {
      WideFloats rest = -load<WideFloats>(kDominant ? query.biases + at % kRing : codes.bias + at);
      if constexpr (kProjected) {
        rest = multiply_add(load<WideFloats>(codes.rest + at), splat_wide(query.tail), rest);
      }
      const WideFloats reach = multiply_add(dots, splat_wide(query.step), splat_wide(query.margin));
      return multiply_add(reach, load<WideFloats>(codes.step + at), rest);
    };
    sweep_codes<Sums>(codes, tile.words, begin, end, terms, hits, score);
  }

  // Each row's own bound, and an estimate.
  NEARKIN_INLINE Keys keys(const Tile& tile, size_t slot, Floats dots, size_t at) const {
    const PackedQuery& query = tile.queries[slot];
    const Floats step = load<Floats>(codes_.step + at);
    const Floats residual = load<Floats>(codes_.residual + at);
    const float* const bias = kDominant ? biases_of(slot) + at % kRing : codes_.bias + at;
    const Floats row_square = load<Floats>(bias) + residual * residual;
    if (kServesFar && query.far) {
      const Floats apart = row_square - dots * query.step * step,
                   dot_error = step * query.far_error;
      const Floats least = square_root(greater(apart - dot_error + query.square, Floats{}));
      const Floats error = dot_error + least * residual * (2 + 2 * kSquareSlack);
      return {apart - error, apart + error * likely_share_ + row_square * (2 * kSquareSlack)};
    }
    const Floats squares = row_square + query.square;
    return near_keys(squares - dots * query.step * step, squares, residual + query.near_residual);
  }

 protected:
  // From |q' - x'|^2, the sum of the two squares in it, and the sum of the two residuals.
  NEARKIN_INLINE Keys near_keys(Floats apart, Floats squares, Floats residuals) const {
    const Floats likely = apart + squares * (2 * kSquareSlack);
    return {square_root(greater(apart, Floats{})) * (1 - kSquareSlack) - residuals,
            square_root(greater(likely, Floats{})) + residuals * likely_share_};
  }

  // With dominant columns each query of a tile has its own biases for a block, by position modulo
  // this. The padding keeps them in different sets of the cache.
  static constexpr size_t kRing = 512, kPaddedRing = kRing + kPanelUnit;

  float* biases_of(size_t slot) const { return kDominant ? biases_ + slot * kPaddedRing : nullptr; }

  // Adds the squared distance in the dominant columns, rounded down, to each row's bias.
  NEARKIN_INLINE void add_dominant(const float* query, size_t begin, size_t end,
                                   float* biases) const {
    const Dominant& dominant = codes_.dominant;
    const float* const own = codes_.bias;
    for (size_t at = begin; at < begin + round_up(end - begin, kTileRows); at += kWideLanes) {
      const float* const values = dominant_values(dominant, at);
      WideFloats sum = {};
      for (size_t j = 0; j < dominant.count; ++j) {
        const WideFloats gap = load<WideFloats>(values + j * kPanelUnit) - query[j];
        sum = multiply_add(gap, gap, sum);
      }
      store(biases + at % kRing,
            multiply_add(sum, splat_wide(1 - 2 * kSquareSlack), load<WideFloats>(own + at)));
    }
  }

  // No two proxy points are this far apart, and an infinite radius would make NaNs.
  static constexpr float kBeyondAll = 0x1p62f;

  const Codes& codes_;
  Task& task_;
  const L2Encoder<Sums> encoder_;
  float* const biases_;
  const float likely_share_;
};

}  // namespace
}  // namespace nearkin
