// The L1 screen: sums of absolute differences of bytes.
//
// The frame puts most values in the box [0, 255]. A point is its clamp to the box plus an excess,
// and in each column |q - x| = |clamp q - clamp x| + |excess q - excess x|. With `rest` the
// excess's norm and `residual` what rounding the clamp to whole numbers moved it,
//
//     distance >= sum |code q - code x| + |rest q - rest x| - residual q - residual x.
//
// Where a query's rest is beyond every row's, the difference is the same for all of them. It
// becomes the offset of the reduced distance.
#pragma once

#include "simd/scan/sweep.hpp"

namespace nearkin {
namespace {

struct L1Point {
  float residual;
  float rest;
};

class L1Encoder {
 public:
  L1Encoder(const Dataset& data, const Codes& codes, Arena& arena)
      : data_(data),
        frame_(codes.frame),
        padded_(round_up(data.rows.columns, kPanelUnit)),
        point_(take_coordinates(arena, padded_)),
        scratch_(take<double>(arena, padded_)),
        codes_(take<uint8_t>(arena, padded_)) {}

  const uint8_t* codes() const { return codes_; }

  L1Point encode(const Matrix& matrix, size_t row) const {
    embed(data_, frame_, matrix, row, scratch_, point_);
    Floats residuals = {}, rests = {};
    for (size_t c = 0; c < padded_; c += kLanes) {
      const Floats value = load<Floats>(point_ + c);
      const Floats clamped = lesser(greater(value, Floats{}), splat(255.0f));
      const Floats code = nearest_whole(clamped);
      residuals += magnitude(clamped - code);
      rests += magnitude(value - clamped);
      store(point_ + c, code);
    }
    const float* __restrict const wholes = point_;
    uint8_t* __restrict const codes = codes_;
    for (size_t c = 0, padded = padded_; c < padded; ++c)
      codes[c] = static_cast<uint8_t>(static_cast<int32_t>(wholes[c]));
    return {lane_sum(residuals), lane_sum(rests)};
  }

  // Charges the rounding of the coordinates, of their sums and of the test to the residual.
  L1Point with_rounding(L1Point point) const {
    const auto [residual, rest] = point;
    const auto columns = static_cast<float>(padded_);
    return {residual + 2 * kFloatRounding * ((columns + 16) * (rest + columns) + 4 * 255 * columns),
            rest};
  }

  double unrounded_rest(const Matrix& matrix, size_t row) const {
    embed_unrounded(data_, frame_, matrix, row, scratch_);
    double rest = 0;
    for (size_t c = 0; c < matrix.columns; ++c) {
      rest += greater(greater(-scratch_[c], scratch_[c] - 255), 0.0);
    }
    return rest;
  }

 private:
  const Dataset& data_;
  const Frame& frame_;
  const size_t padded_;
  float* const point_;
  double* const scratch_;
  uint8_t* const codes_;
};

// A panel is one vector of its even rows and one of its odd rows, so that their totals interleave.
void encode_l1(const Dataset& data, const Codes& codes, size_t begin, size_t end, Arena& arena) {
  const L1Encoder encoder(data, codes, arena);
  for (size_t at = begin; at < round_up(end, kPanelUnit); ++at) {
    fetch_row(data.rows, held_row(data, lesser(at + 4, end - 1)));
    const L1Point point =
        encoder.with_rounding(encoder.encode(data.rows, held_row(data, lesser(at, end - 1))));
    codes.residual[at] = point.residual;
    codes.rest[at] = point.rest;
    const size_t lane = at % kLanes;
    place_row<ByteGaps::Word>(encoder.codes(), codes.words,
                              codes.panels + (at - lane) * codes.words * sizeof(ByteGaps::Word),
                              lane % 2 * kLanes / 2 + lane / 2);
  }
}

class L1Screen {
 public:
  using Query = Search<PlainDistance<false>, true>;
  static constexpr size_t kQueries = kTileQueries, kVectors = kVectorsOf<ByteGaps>;
  struct Tile {
    ByteGaps::Word* words;
    L1Point points[kQueries];
  };

  L1Screen(const Codes& codes, Task& task)
      : codes_(codes), task_(task), encoder_(*task.data, codes, *task.arena) {
    // Rounding errors have either sign, and mostly cancel.
    likely_share_ =
        lesser(0.1f + 3 / __builtin_sqrtf(static_cast<float>(task.queries.columns)), 1.f);
  }

  size_t block() const { return block_rows(codes_.words * sizeof(ByteGaps::Word)); }
  void open(size_t, size_t) const {}

  Tile make_tile() const { return {take_tile<ByteGaps>(*task_.arena, codes_.words), {}}; }

  void allocate(Query& query) const {
    query.allocate(task_, 128 + lesser<size_t>(task_.queries.columns, 896));
  }

  void pack(Tile& tile, const size_t* numbers, Query* queries, size_t count) const {
    for (size_t q = 0; q < count; ++q) {
      L1Point point = encoder_.encode(task_.queries, numbers[q]);
      double offset = 0;
      if (point.rest > 2 * codes_.most_rest) {
        point.rest = codes_.most_rest;
        offset = encoder_.unrounded_rest(task_.queries, numbers[q]) - point.rest;
      }
      queries[q].reduced.prepare(*task_.data, codes_.frame, offset);
      tile.points[q] = encoder_.with_rounding(point);
      place_query<ByteGaps>(encoder_.codes(), codes_.words, tile.words + q,
                            [](size_t, size_t) { return 0; });
    }
  }

  NEARKIN_APART void sweep(const Tile& tile, const float* limits, size_t begin, size_t end,
                           Hit<kVectors>** hits) const {
    struct Terms {
      float rest, floor;
    } terms[kQueries];
    for (size_t q = 0; q < kQueries; ++q)
      terms[q] = {tile.points[q].rest, -(limits[q] + tile.points[q].residual)};
    const Codes codes = codes_;
    const auto score = [&](const Terms& query, WideFloats gaps, size_t at)
                           NEARKIN_IN_PLACE { return negated_bounds(codes, gaps, query.rest, at); };
    sweep_codes<ByteGaps>(codes, tile.words, begin, end, terms, hits, score);
  }

  NEARKIN_INLINE Keys keys(const Tile& tile, size_t slot, Floats gaps, size_t at) const {
    const L1Point& point = tile.points[slot];
    const Floats residuals = load<Floats>(codes_.residual + at) + point.residual;
    const Floats rests = load<Floats>(codes_.rest + at) + point.rest;
    return {-negated_bounds(codes_, gaps, point.rest, at) - point.residual,
            gaps + rests + residuals * likely_share_};
  }

 private:
  // The opposite of the bound above, but for the query's residual.
  template <class V>
  static NEARKIN_INLINE V negated_bounds(const Codes& codes, V gaps, float rest, size_t at) {
    return load<V>(codes.residual + at) - gaps - magnitude(load<V>(codes.rest + at) - rest);
  }

  const Codes& codes_;
  Task& task_;
  const L1Encoder encoder_;
  float likely_share_;
};

}  // namespace
}  // namespace nearkin
