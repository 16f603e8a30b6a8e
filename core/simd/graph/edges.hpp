// Estimating a query's distance from a vertex's neighbours, by a bit for each axis.
//
// A neighbour x of the vertex c is a c + r, with r at a right angle to c. A visit measures q.c, so
// only q.r is unknown, and that equals (q - b c).r for any b. Taking b = q.c / c.c leaves the
// shortest vector, and so the least error. With P the projection, and s the signs of P r,
//
//     q.r  is about  g (P q.s - b P c.s),  where  g = r.r / P r.s
//
// makes it exact for q = x, as in RaBitQ. The score of x is x.x - 2 q.x, or under the inner product
// -2 q.x. Either way it is that of c plus
//
//     bias + slope (q.c - anchor) + gain P q.s
//
// The anchor is c.c, or 0 under the inner product. It keeps the terms small, and so their rounding.
//
// A query near c is likelier to lie towards c's neighbours than away from them. So g is shrunk, and
// P q.s is raised by a share of |q - b c|. Both were fitted to embeddings and images.
#pragma once

#include "simd/graph/points.hpp"

namespace nearkin {
namespace {

constexpr size_t kEdgeVectors = kDegree / kWideLanes;

// An edge's word of signs serves 32 axes. Bit j of byte i is that of axis 4 j + i, so that masking
// one bit of each byte gives the four that go with word j of the query's codes.
constexpr size_t kAxesPerWord = 32;

using Factors = Vector<uint16_t, kWideLanes>;

NEARKIN_INLINE WideFloats load_factors(const uint16_t* from) {
  return bits_as<WideFloats>(__builtin_convertvector(load<Factors>(from), WideWords) << 16);
}

NEARKIN_INLINE void store_factors(uint16_t* to, WideFloats values) {
  store(to, __builtin_convertvector((bits_as<WideWords>(values) + 0x8000) >> 16, Factors));
}

// 1 where the score holds the row's squared norm, and 0 under the inner product.
NEARKIN_INLINE float norm_weight(const Dataset& data) { return data.metric.form != Form::inner; }

// P q.s for a vector of edges, in steps of the projected query.
NEARKIN_INLINE WideFloats signed_sums(const Point& query, const uint32_t* signs, size_t axes) {
  // A masked bit keeps its place, which is undone at the end. That saves shifting for each.
  WideInts sums[4] = {};
  for (size_t axis = 0; axis < axes; axis += kAxesPerWord, signs += kDegree) {
    const WideInts low = load<WideInts>(signs), high = low >> 4;
    NEARKIN_UNROLL
    for (size_t j = 0; j < 8; ++j) {
      const WideInts word = splat_word(load<int32_t>(query.codes + axis + 4 * j));
      add_products(sums[j % 4], (j < 4 ? low : high) & 0x01010101 << j % 4, word);
    }
  }
  const WideInts positive = sums[0] + (sums[1] >> 1) + (sums[2] >> 2) + (sums[3] >> 3);
  return to_floats(positive + positive - query.sum);
}

// What is added to P q.s, given the squared length of the query's part at a right angle to c.
NEARKIN_INLINE float expected_sum(float square, size_t axes) {
  constexpr float kLeaning = 0.106f;
  return kLeaning * __builtin_sqrtf(greater(square, 0.0f) * static_cast<float>(axes));
}

// Writes the signs of P r = P x - a P c for a vector of neighbours, and returns P r.s.
NEARKIN_INLINE WideFloats write_signs(const Point& centre, WideFloats along, const Panels& around,
                                      size_t first, uint32_t* signs) {
  const WideFloats step = load<WideFloats>(around.steps + first), shift = along * centre.scale.step;
  const int32_t* words = first_word(around, first);
  WideFloats length = {};
  for (size_t axis = 0; axis < around.width; axis += kAxesPerWord, signs += kDegree) {
    WideWords bits = {};
    for (size_t j = 0; j < 8; ++j, words += kPanelWidth) {
      const auto codes = bits_as<WideWords>(load<WideBytes>(words) - static_cast<uint8_t>(kRaise));
      WideFloats rests[4];
      NEARKIN_UNROLL
      for (size_t byte = 0; byte < 4; ++byte) {
        const WideFloats code = to_floats(bits_as<WideInts>(codes << (24 - 8 * byte)) >> 24);
        const float centre_code = centre.codes[axis + 4 * j + byte];
        const WideFloats rest = code * step - shift * centre_code;
        bits |= bits_as<WideWords>(rest > 0) & 1u << (8 * byte + j);
        rests[byte] = magnitude(rest);
      }
      length += (rests[0] + rests[1]) + (rests[2] + rests[3]);
    }
    store(signs, bits);
  }
  return length;
}

void encode_edges(const Dataset& data, const Graph& graph, const Points& projected,
                  Vertices vertices, Arena& arena) {
  constexpr float kShrinkage = 0.75f;
  const Points& points = graph.points;
  const Panels around = take_panels(arena, kDegree, graph.axes);
  const float weight = norm_weight(data);
  for (size_t i = 0; i < vertices.count; ++i) {
    const RowId vertex = vertices.list[i];
    const RowId* const next = edges_of(graph, vertices.list[lesser(i + 1, vertices.count - 1)]).to;
    prefetch(edges_of(graph, vertices.list[lesser(i + 2, vertices.count - 1)]).to, 4 * kDegree);
    Edges& edges = edges_of(graph, vertex);
    const Point centre = point_of(points, vertex), flat_centre = point_of(projected, vertex);
    const float square = centre.scale.square + kTiny;
    float products[kDegree], squares[kDegree];
    for (size_t e = 0; e < kDegree; ++e) {
      fetch_point(points, next[e]);
      fetch_point(projected, next[e]);
      products[e] = dot(centre, points, edges.to[e]);
      squares[e] = points.scales[edges.to[e]].square;
    }
    fill_panels(projected, {edges.to, kDegree}, around, kDegree);

    for (size_t e = 0; e < kDegree; e += kWideLanes) {
      const WideFloats product = load<WideFloats>(products + e), along = product / square;
      uint32_t* const signs = signs_of(graph, vertex) + e;
      const WideFloats length = write_signs(flat_centre, along, around, e, signs);
      const WideFloats own_square = load<WideFloats>(squares + e);
      const WideFloats rest_square = greater(own_square - along * product, WideFloats{});
      // Where the axes miss nearly all of r, g would magnify their noise.
      const WideFloats least = square_roots(rest_square) + kTiny;
      const WideFloats g = kShrinkage * rest_square / greater(length, least);
      store_factors(edges.gain + e, -2 * g);
      const WideFloats centre_sum =
          signed_sums(flat_centre, signs, graph.axes) * flat_centre.scale.step;
      const WideFloats slope =
          2 * (1 - along) - load_factors(edges.gain + e) * (centre_sum / square);
      store_factors(edges.slope + e, slope);
      const WideFloats bias = weight * (own_square - square + slope * square);
      const auto is_missing = load<WideWords>(edges.to + e) == vertex;
      store_factors(edges.bias + e, is_missing ? splat_wide(kHuge) : bias);
    }
  }
}

}  // namespace
}  // namespace nearkin
