// Rounding points to bytes, and their dot products. The sums are exact, so every level agrees.
#pragma once

#include "graph/graph.hpp"
#include "simd/metric/embed.hpp"
#include "simd/scan/integer.hpp"

namespace nearkin {
namespace {

using WideWords = Vector<uint32_t, kWideLanes>;
using WideBytes = Vector<uint8_t, 4 * kWideLanes>;

constexpr size_t kPanelWidth = kTileVectors * kWideLanes;  // points
static_assert(kPanelRows % kPanelWidth == 0 && kDegree % kWideLanes == 0);

// The largest code that AVX2 can multiply. x86 wants one side of a product raised to be unsigned.
constexpr int kMostCode = 90, kRaise = ByteProducts::kRowOffset;
constexpr float kTiny = 1e-30f, kHuge = 1e38f;
constexpr uint32_t kScrambler = 2654435761;  // for Fibonacci hashing

NEARKIN_INLINE WideInts raised(WideInts codes) {
  return bits_as<WideInts>(bits_as<WideBytes>(codes) + static_cast<uint8_t>(kRaise));
}

// Adds each lane's four products.
NEARKIN_INLINE void add_products(WideInts& sums, WideInts raised_codes, WideInts codes) {
#if defined(NEARKIN_VNNI)
  NEARKIN_ADD_PRODUCTS("vpdpbusd", sums, raised_codes, codes);
#else
  ByteProducts products;
  products.start(0);
  products.add(raised_codes, codes);
  sums += products.total();
#endif
}

template <class Combine>
NEARKIN_INLINE int32_t across_wide_lanes(WideInts values, Combine combine) {
#if defined(NEARKIN_AVX512)
  const Ints low = __builtin_shufflevector(values, values, 0, 1, 2, 3, 4, 5, 6, 7);
  const Ints high = __builtin_shufflevector(values, values, 8, 9, 10, 11, 12, 13, 14, 15);
  return across_lanes(combine(low, high), combine)[0];
#else
  return across_lanes(values, combine)[0];
#endif
}

NEARKIN_INLINE int32_t least_of(WideInts values) {
  return across_wide_lanes(values, [](Ints a, Ints b) { return lesser(a, b); });
}

NEARKIN_INLINE WideInts wide_lane_numbers() {
  static constexpr int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<WideInts>(numbers);
}

NEARKIN_INLINE WideFloats square_roots(WideFloats values) {
  for (size_t lane = 0; lane < kWideLanes; ++lane) values[lane] = __builtin_sqrtf(values[lane]);
  return values;
}

// One point, as the side of a product that is not raised.
struct Point {
  const int8_t* codes;
  Scale scale;
  int32_t sum;  // of the codes
};

NEARKIN_INLINE Point make_point(const int8_t* codes, size_t width, Scale scale) {
  WideInts sums = {};
  for (size_t c = 0; c < width; c += sizeof sums) {
    add_products(sums, splat_word(int32_t{0x01010101}), load<WideInts>(codes + c));
  }
  return {codes, scale, across_wide_lanes(sums, kAdd)};
}

NEARKIN_INLINE Point point_of(const Points& points, size_t at) {
  return make_point(codes_of(points, at), points.width, points.scales[at]);
}

NEARKIN_INLINE void fetch_point(const Points& points, size_t at) {
  __builtin_prefetch(points.scales + at);
  for (size_t c = 0; c < points.width; c += kCodeUnit) __builtin_prefetch(codes_of(points, at) + c);
}

NEARKIN_INLINE float dot(const Point& point, const Points& points, size_t other) {
  const int8_t* const codes = codes_of(points, other);
  WideInts sums = {};
  for (size_t c = 0; c < points.width; c += sizeof sums) {
    add_products(sums, raised(load<WideInts>(codes + c)), load<WideInts>(point.codes + c));
  }
  const auto product = static_cast<float>(across_wide_lanes(sums, kAdd) - kRaise * point.sum);
  return product * point.scale.step * points.scales[other].step;
}

NEARKIN_APART Scale quantise(const float* point, size_t width, int8_t* codes) {
  Floats largest = splat(kTiny);
  for (size_t c = 0; c < width; c += kLanes) {
    largest = greater(largest, magnitude(load<Floats>(point + c)));
  }
  const float step = lane_most(largest) / kMostCode, inverse = 1 / step;
  int32_t square = 0;
  for (size_t c = 0; c < width; ++c) {
    const int32_t code = static_cast<int32_t>(point[c] * inverse + (kMostCode + 0.5f)) - kMostCode;
    codes[c] = static_cast<int8_t>(code);
    square += code * code;
  }
  return {step, static_cast<float>(square) * step * step};
}

inline Panels take_panels(Arena& arena, size_t count, size_t width) {
  count = round_up(count, kPanelRows);
  return {take<int32_t>(arena, count * width / 4), take<float>(arena, count),
          take<float>(arena, count), width};
}

// Transposes a square of words, by interleaving its halves once for each bit of a lane's number.
NEARKIN_INLINE void transpose(WideInts (&lines)[kWideLanes]) {
#define NEARKIN_ZIP(i) (i), (i) + kWideLanes, (i) + 1, (i) + 1 + kWideLanes
#if defined(NEARKIN_AVX512)
#define NEARKIN_HALF(i) NEARKIN_ZIP(i), NEARKIN_ZIP(i + 2), NEARKIN_ZIP(i + 4), NEARKIN_ZIP(i + 6)
#elif defined(NEARKIN_AVX2)
#define NEARKIN_HALF(i) NEARKIN_ZIP(i), NEARKIN_ZIP(i + 2)
#else
#define NEARKIN_HALF(i) NEARKIN_ZIP(i)
#endif
  NEARKIN_UNROLL
  for (size_t bit = 1; bit < kWideLanes; bit *= 2) {
    WideInts zipped[kWideLanes];
    NEARKIN_UNROLL
    for (size_t i = 0; i < kWideLanes / 2; ++i) {
      const WideInts a = lines[i], b = lines[i + kWideLanes / 2];
      zipped[2 * i] = __builtin_shufflevector(a, b, NEARKIN_HALF(0));
      zipped[2 * i + 1] = __builtin_shufflevector(a, b, NEARKIN_HALF(kWideLanes / 2));
    }
    NEARKIN_UNROLL
    for (size_t i = 0; i < kWideLanes; ++i) lines[i] = zipped[i];
  }
}

// The vector that holds one word of the points from `first` on. The next word is a panel further.
NEARKIN_INLINE int32_t* first_word(const Panels& panels, size_t first) {
  return panels.words + (first - first % kPanelWidth) * panels.width / 4 + first % kPanelWidth;
}

// Copies at least one point into panels, raised. The last one fills up to a multiple of `unit`.
NEARKIN_APART void fill_panels(const Points& points, Vertices from, const Panels& panels,
                               size_t unit = kPanelRows) {
  for (size_t first = 0; first < round_up(from.count, unit); first += kWideLanes) {
    const int8_t* codes[kWideLanes];
    for (size_t lane = 0; lane < kWideLanes; ++lane) {
      const RowId at = from.list[lesser(first + lane, from.count - 1)];
      codes[lane] = codes_of(points, at);
      panels.steps[first + lane] = points.scales[at].step;
      panels.squares[first + lane] = points.scales[at].square;
    }
    int32_t* to = first_word(panels, first);
    for (size_t c = 0; c < points.width; c += sizeof(WideInts)) {
      WideInts words[kWideLanes];
      NEARKIN_UNROLL
      for (size_t i = 0; i < kWideLanes; ++i) words[i] = raised(load<WideInts>(codes[i] + c));
      transpose(words);
      NEARKIN_UNROLL
      for (size_t i = 0; i < kWideLanes; ++i, to += kPanelWidth) store(to, words[i]);
    }
  }
}

Panels pack(const Points& points, Vertices from, Arena& arena) {
  const Panels panels = take_panels(arena, from.count, points.width);
  fill_panels(points, from, panels);
  return panels;
}

// Calls use(i, at, products) with the dot products of points[i] and the panel's from `at` on.
template <size_t kPoints, class Use>
NEARKIN_INLINE void multiply_panel(const Point* points, const Panels& panels, size_t first,
                                   Use use) {
  // One point alone would wait for its own sums, so it keeps those of odd and even words apart.
  constexpr size_t kChains = kPoints == 1 ? 2 : 1;
  WideInts sums[kChains * kPoints][kTileVectors] = {};
  const int32_t* words = first_word(panels, first);
  for (size_t c = 0; c < panels.width; c += 4 * kChains) {
    NEARKIN_UNROLL
    for (size_t chain = 0; chain < kChains; ++chain, words += kPanelWidth) {
      WideInts rows[kTileVectors];
      NEARKIN_UNROLL
      for (size_t v = 0; v < kTileVectors; ++v) rows[v] = load<WideInts>(words + v * kWideLanes);
      NEARKIN_UNROLL
      for (size_t i = 0; i < kPoints; ++i) {
        const WideInts word = splat_word(load<int32_t>(points[i].codes + c + 4 * chain));
        NEARKIN_UNROLL
        for (size_t v = 0; v < kTileVectors; ++v) add_products(sums[i + chain][v], rows[v], word);
      }
    }
  }
  NEARKIN_UNROLL
  for (size_t i = 0; i < kPoints; ++i) {
    NEARKIN_UNROLL
    for (size_t v = 0; v < kTileVectors; ++v) {
      if constexpr (kChains == 2) sums[i][v] += sums[1][v];
      const size_t at = first + v * kWideLanes;
      const WideFloats product = to_floats(sums[i][v] - kRaise * points[i].sum);
      use(i, at, product * points[i].scale.step * load<WideFloats>(panels.steps + at));
    }
  }
}

// Writes the dot products of one point with whole panels.
NEARKIN_APART void multiply_panels(const Point& point, const Panels& panels, size_t count,
                                   float* products) {
  for (size_t first = 0; first < count; first += kPanelWidth) {
    multiply_panel<1>(&point, panels, first,
                      [&](size_t, size_t at, WideFloats product)
                          NEARKIN_IN_PLACE { store(products + at, product); });
  }
}

NEARKIN_INLINE WideFloats squared_distances(const Point& point, const Panels& panels, size_t at,
                                            WideFloats products) {
  const WideFloats squares = point.scale.square + load<WideFloats>(panels.squares + at);
  return greater(squares - (products + products), WideFloats{});
}

// Turns rows and queries into the codes of all their columns, and those of their projections.
class Encoder {
 public:
  Encoder(const Dataset& data, const Graph& graph, Arena& arena)
      : data_(data),
        graph_(graph),
        scratch_(take<double>(arena, data.rows.columns)),
        point_(take_coordinates(arena, graph.points.width)),
        along_axes_(take<float>(arena, graph.axes)) {}

  Scale encode(const Matrix& matrix, size_t row, int8_t* codes) {
    embed(data_, graph_.frame, matrix, row, scratch_, point_);
    return quantise(point_, graph_.points.width, codes);
  }

  Scale project(const Point& point, int8_t* codes) {
    multiply_panels(point, graph_.basis, graph_.axes, along_axes_);
    return quantise(along_axes_, graph_.axes, codes);
  }

  // Under cosine, `embed` leaves the unit vector in the scratch.
  bool had_no_direction() const {
    if (data_.metric.form != Form::cosine) return false;
    return canonical_dot(scratch_, scratch_, data_.rows.columns) == 0;
  }

 private:
  const Dataset& data_;
  const Graph& graph_;
  double* const scratch_;
  float *const point_, *const along_axes_;
};

void encode_points(const Dataset& data, const Graph& graph, const Points& projected,
                   Vertices vertices, Arena& arena) {
  Encoder encoder(data, graph, arena);
  for (size_t i = 0; i < vertices.count; ++i) {
    const RowId vertex = vertices.list[i];
    Scale& scale = graph.points.scales[vertex];
    scale = encoder.encode(data.rows, held_row(data, vertex), codes_of(graph.points, vertex));
    projected.scales[vertex] =
        encoder.project(point_of(graph.points, vertex), codes_of(projected, vertex));
    // A row of zeros is at a right angle to all others, as a unit vector on one more axis would be.
    if (encoder.had_no_direction()) {
      const auto lift = static_cast<float>(lesser(graph.frame.scale, kFarthest));
      scale.square += lift * lift;
      projected.scales[vertex].square += lift * lift;
    }
  }
}

}  // namespace
}  // namespace nearkin
