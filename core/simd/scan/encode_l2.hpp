// Codes for the L2 screens. Each point has a step of its own, so no outlier coarsens another row
// and nothing needs clamping.
#pragma once

#include "simd/metric/embed.hpp"
#include "simd/scan/integer.hpp"
#include "simd/scan/multiply.hpp"

namespace nearkin {
namespace {

// Covers the few float32 roundings in a squared distance assembled from norms and a dot product.
constexpr float kSquareSlack = 16 * kFloatRounding;

// The smallest step, which keeps its inverse and its products in range.
constexpr float kSmallestStep = 0x1p-70f;

// These are above the sum of any squares that underflow, and above its root.
constexpr float kLostSquares = 0x1p-120f, kLostNorm = 0x1p-40f;

struct L2Point {
  float step;
  float residual;      // bounds the distance from the true point to step * codes (and the tail)
  float coded_square;  // of step * codes, and the tail
  float true_square;   // of the point before rounding
  float tail;
};

// A bound on the error of a query's product with a unit vector, with its roundings in float32.
inline float product_error(const L2Point& query) {
  return query.residual + (__builtin_sqrtf(query.true_square) + query.residual) * kSquareSlack;
}

// The share of a bound on rounding errors that they are likely to reach: each is nearly at right
// angles to any given line.
inline float likely_share(size_t columns) {
  return lesser(2.5f / __builtin_sqrtf(static_cast<float>(columns)), 1.0f);
}

inline size_t shortlist_entries(const Task& task) {
  return 128 + lesser<size_t>(task.queries.columns * 2, 896);
}

// In double, since the projection subtracts one squared norm from another.
double square_of(const float* point, size_t padded) { return canonical_dot(point, point, padded); }

// Magnitudes compare as their bits do, and integers compare sooner.
NEARKIN_INLINE float largest_magnitude(const float* point, size_t padded) {
  Ints largest = {};
  for (size_t c = 0; c < padded; c += kLanes)
    largest = greater(largest, load<Ints>(point + c) & INT32_MAX);
  return bits_as<float>(lane_most(largest));
}

struct Rounded {
  float residual;  // an upper bound on how far the point has moved
  double square;   // of the point that its codes stand for
};

// Writes the point in whole steps, raised by `offset`. `norm` is for the rounding of the
// coordinates themselves and of the residual's sum. The codes' squares add up to under 2^31.
template <class Code>
NEARKIN_INLINE Rounded round_to_steps(const float* point, size_t padded, float step, float norm,
                                      int offset, int32_t* __restrict wholes,
                                      Code* __restrict codes) {
  const float inverse = 1 / step;
  Floats moves[2] = {};
  Ints squares = {};
  for (size_t first = 0; first < padded; first += 2 * kLanes) {
    for (size_t v = 0, c = first; v < 2; ++v, c += kLanes) {
      const Floats steps = load<Floats>(point + c) * inverse, whole = nearest_whole(steps);
      moves[v] = multiply_add(steps - whole, steps - whole, moves[v]);
      const Ints code = __builtin_convertvector(whole, Ints);
      squares += code * code;
      store(wholes + c, code);
    }
  }
  for (size_t c = 0; c < padded; ++c) codes[c] = static_cast<Code>(wholes[c] + offset);
  return {step * (__builtin_sqrtf(lane_sum(moves[0] + moves[1])) * 1.005f + kLostNorm) +
              norm * (8 * kFloatRounding),
          static_cast<double>(lane_sum(squares)) * step * step};
}

// The largest norm of the values that share one partial sum.
template <class Sums>
NEARKIN_INLINE float largest_run_norm(const float* point, size_t padded, float norm) {
  if constexpr (Sums::kRun == kWholeRow) return norm;
  constexpr size_t kRunColumns = 4 * Sums::kRun;
  float largest = 0;
  for (size_t begin = 0; begin < padded; begin += kRunColumns) {
    Floats squares = {};
    for (size_t c = begin; c < lesser(padded, begin + kRunColumns); c += kLanes) {
      const Floats value = load<Floats>(point + c);
      squares = multiply_add(value, value, squares);
    }
    const Ints in_low_half = (lane_numbers() & 2) == 0;
    largest = greater(largest, greater(lane_sum(in_low_half ? squares : Floats{}),
                                       lane_sum(in_low_half ? Floats{} : squares)));
  }
  return __builtin_sqrtf(largest + kLostSquares);
}

// Encodes rows or queries, a few at a time, since projecting is a matrix product.
template <class Sums>
class L2Encoder {
 public:
  using Code = typename Sums::Code;
  static constexpr size_t kGroup = 24;
  static_assert(kGroup >= kTileQueries);

  L2Encoder(const Dataset& data, const Codes& codes, Arena& arena)
      : data_(data),
        frame_(codes.frame),
        projection_(codes.screen == Screen::projected ? &codes.projection : nullptr),
        dominant_(codes.dominant),
        padded_(round_up(data.rows.columns, kPanelUnit)),
        coded_(projection_ ? projection_->components : padded_),
        points_(take_coordinates(arena, kGroup * padded_)),
        heads_(projection_ ? take<float>(arena, kGroup * coded_) : points_),
        sketches_(take<float>(arena, projection_ ? kGroup * kSketchColumns : 0)),
        dominants_(take<float>(arena, kGroup * dominant_.count)),
        wholes_(take<int32_t>(arena, greater(padded_, coded_))),
        scratch_(take<double>(arena, padded_)),
        codes_(take<Code>(arena, coded_)) {}

  size_t padded() const { return padded_; }
  const Code* codes() const { return codes_; }
  const float* point(size_t member) const { return points_ + member * padded_; }
  const float* dominants(size_t member) const { return dominants_ + member * dominant_.count; }

  void load_member(size_t member, const Matrix& matrix, size_t row) const {
    float* const point = points_ + member * padded_;
    embed(data_, frame_, matrix, row, scratch_, point);
    for (size_t j = 0; j < dominant_.count; ++j) {
      dominants_[member * dominant_.count + j] = point[dominant_.columns[j]];
      point[dominant_.columns[j]] = 0;
    }
  }

  // Under cosine a row of zeros is as far from a query as a row at right angles is, but its proxy
  // point is the centre of the sphere, and so would seem the nearest to most queries. It is lifted
  // by the sphere's radius, along an axis on which every query is at 0.
  float lift_of_last() const {
    const bool zero = data_.metric.form == Form::cosine && scratch_[0] == 0 &&
                      canonical_dot(scratch_, scratch_, data_.rows.columns) == 0;
    return zero ? static_cast<float>(lesser(frame_.scale, frame_.farthest)) * (1 - kSquareSlack)
                : 0;
  }

  double unrounded_square(const Matrix& matrix, size_t row) const {
    embed_unrounded(data_, frame_, matrix, row, scratch_);
    return canonical_dot(scratch_, scratch_, matrix.columns);
  }

  // For a query of the inner product, which has no frame.
  void load_unmoved(size_t member, const double* point) const {
    for (size_t c = 0; c < data_.rows.columns; ++c)
      points_[member * padded_ + c] = static_cast<float>(point[c]);
  }

  void project(size_t members) const {
    if (!projection_) return;
    multiply_strips({points_, padded_, 1}, projection_->basis, members, data_.rows.columns, coded_,
                    heads_);
    if (!projection_->leading) return;
    multiply_strips({heads_, coded_, 1}, projection_->leading, members, coded_, kSketchColumns,
                    sketches_);
  }

  void write_sketch(size_t member, float tail, float* sketch) const {
    __builtin_memcpy(sketch, sketches_ + member * kSketchColumns, kSketchColumns * sizeof(float));
    sketch[kSketchColumns - 1] = tail;
  }

  // Leaves the member's codes, raised by `offset`, in codes().
  L2Point encode(size_t member, int offset, float lift = 0) const {
    const float* const head = heads_ + member * coded_;
    const double head_square = square_of(head, coded_);
    const auto norm = static_cast<float>(square_root(head_square));
    const Tail tail = projection_ ? tail_of(member, head_square) : Tail{0, dominant_error(member)};

    // Rounding adds up to half a step in each of a run's columns to its norm.
    const float root = __builtin_sqrtf(static_cast<float>(coded_));
    const float run_root = Sums::kRun == kWholeRow ? root : __builtin_sqrtf(2 * Sums::kRun);
    const float norm_steps = Sums::kMostNorm * 0.999f - run_root / 2;
    float step = greater(largest_magnitude(head, coded_) / Sums::kMostCode,
                         largest_run_norm<Sums>(head, coded_, norm) / norm_steps);
    // The scan allows every row the largest residual and norm in steps, so no row's may stand out.
    step = greater(greater(step, tail.error * 8 / root),
                   greater(lift / Sums::kMostCode, kSmallestStep));

    const Rounded rounded = round_to_steps(head, coded_, step, norm, offset, wholes_, codes_);
    const double tail_square = double{tail.length} * tail.length + double{lift} * lift;
    return {step, rounded.residual + tail.error, static_cast<float>(rounded.square + tail_square),
            static_cast<float>(head_square + tail_square), tail.length};
  }

  // How far rounding to float32 has moved the member's dominant values.
  float dominant_error(size_t member) const {
    float sum = 0;
    for (size_t j = 0; j < dominant_.count; ++j) sum += __builtin_fabsf(dominants(member)[j]);
    return sum * (2 * kFloatRounding);
  }

  // Copies codes() into a query's place in a tile.
  void place(typename Sums::Word* slot, size_t words) const {
    place_query<Sums>(codes_, words, slot,
                      [&](size_t first, size_t count) { return offset_correction(first, count); });
  }

  // Writes the member's bytes for the second look, raised by `offset`.
  WholePoint encode_all_columns(size_t member, int offset, float lift, int8_t* bytes) const {
    const float* const values = point(member);
    const float largest = largest_magnitude(values, padded_);
    const float step = greater(largest / ByteProducts::kMostCode, kSmallestStep);
    const float norm = largest * __builtin_sqrtf(static_cast<float>(padded_));
    const Rounded rounded = round_to_steps(values, padded_, step, norm, offset, wholes_, bytes);
    __builtin_memset(bytes + padded_, 0, projection_->width - padded_);
    const double square = rounded.square + double{lift} * lift;
    return {step, static_cast<float>(square) * (1 - kSquareSlack), rounded.residual, 0};
  }

 private:
  // What the rows' offset adds to a run's sum, or to each half of it, negated.
  int32_t offset_correction(size_t first_word, size_t words) const {
    uint32_t halves[2] = {};
    for (size_t c = 4 * first_word; Sums::kRowOffset && c < 4 * (first_word + words); ++c) {
      halves[c / 2 % 2] -= static_cast<uint32_t>(Sums::kRowOffset * codes_[c]);
    }
    if (Sums::kRun == kWholeRow) return static_cast<int32_t>(halves[0] + halves[1]);
    return static_cast<int32_t>((halves[0] & 0xffff) | halves[1] << 16);
  }

  struct Tail {
    float length;
    float error;  // of the projected head and this length together
  };

  // The tail's square is a difference of squares, each uncertain by the projection's error.
  Tail tail_of(size_t member, double head_square) const {
    const double square = square_of(point(member), padded_);
    const double error = projection_->error, shortest = projection_->shortest_tail;
    const auto length_at = [&](double square_error) {
      return square_root(
          greater(square - head_square + square_error * square, shortest * shortest));
    };
    const double square_error = error * (2 + error);
    const double low = length_at(-square_error), high = length_at(square_error);
    const double head_error = error * square_root(square), tail_error = (high - low) / 2;
    return {static_cast<float>((low + high) / 2),
            rounded_up(square_root(head_error * head_error + tail_error * tail_error) +
                       (high + square_root(square)) * 4 * kFloatRounding)};
  }

  const Dataset& data_;
  const Frame& frame_;
  const Projection* const projection_;
  const Dominant& dominant_;
  const size_t padded_;
  const size_t coded_;
  float* const points_;
  float* const heads_;
  float* const sketches_;
  float* const dominants_;
  int32_t* const wholes_;
  double* const scratch_;
  Code* const codes_;
};

template <class Sums>
void encode_l2(const Dataset& data, const Codes& codes, size_t begin, size_t end, Arena& arena) {
  using Word = typename Sums::Word;
  constexpr size_t kGroup = L2Encoder<Sums>::kGroup, kPanelRows = 2 * kLanes;
  const L2Encoder<Sums> encoder(data, codes, arena);
  const size_t padded_end = round_up(end, kPanelUnit);  // the last row fills its panel
  const auto row_at = [&](size_t at) { return held_row(data, lesser(at, end - 1)); };
  for (size_t first = begin; first < padded_end; first += kGroup) {
    const size_t members = lesser(kGroup, padded_end - first);
    float lifts[kGroup];
    for (size_t m = 0; m < members; ++m) {
      encoder.load_member(m, data.rows, row_at(first + m));
      lifts[m] = encoder.lift_of_last();
    }
    encoder.project(members);
    for (size_t m = 0, at = first; m < members; ++m, ++at) {
      fetch_row(data.rows, row_at(at + kGroup));
      const L2Point point = encoder.encode(m, Sums::kRowOffset, lifts[m]);
      const size_t slot = at % kPanelRows, bytes = codes.words * sizeof(Word);
      if (codes.projection.sketches) {
        encoder.write_sketch(m, point.tail, codes.projection.sketches + at * kSketchColumns);
        if (!codes.panels) continue;
        __builtin_memcpy(codes.panels + at * bytes, encoder.codes(), bytes);
      } else {
        place_row<Word>(encoder.codes(), codes.words, codes.panels + (at - slot) * bytes, slot);
      }
      codes.step[at] = point.step;
      codes.residual[at] = point.residual;
      codes.bias[at] = point.coded_square * (1 - kSquareSlack) -
                       point.residual * point.residual * (1 + kSquareSlack);
      for (size_t j = 0; j < codes.dominant.count; ++j) {
        dominant_values(codes.dominant, at)[j * kPanelUnit] = encoder.dominants(m)[j];
      }
      if (data.metric.form == Form::inner) {
        const float largest = largest_magnitude(encoder.point(m), encoder.padded());
        codes.rest[at] = largest < codes.frame.farthest ? 0 : kInfinity;
      }
      if (codes.screen != Screen::projected) continue;
      codes.rest[at] = point.tail;
      if (at >= end) continue;
      const Projection& projection = codes.projection;
      projection.wholes[at] = encoder.encode_all_columns(m, Sums::kRowOffset, lifts[m],
                                                         projection.codes + at * projection.width);
      projection.wholes[at].held = static_cast<RowId>(at);
    }
  }
}

}  // namespace
}  // namespace nearkin
