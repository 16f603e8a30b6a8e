// A best-first walk of the graph. A score is a squared distance in the proxy space or, under the
// inner product, minus twice the product.
#pragma once

#include "simd/graph/edges.hpp"
#include "simd/graph/frontier.hpp"

namespace nearkin {
namespace {

struct Visit {
  float score;
  RowId vertex;
};

// Into the second-level cache, which can wait for more lines at once than the first.
NEARKIN_INLINE void fetch_lines(const void* from, size_t lines) {
  for (size_t i = 0; i < lines; ++i) {
    __builtin_prefetch(static_cast<const char*>(from) + i * kCodeUnit, 0, 2);
  }
}

class Walk {
 public:
  Walk(const Dataset& data, const Graph& graph, Arena& arena)
      : encoder(data, graph, arena),
        frontier(arena),
        graph_(graph),
        weight_(norm_weight(data)),
        flat_codes_(take<int8_t>(arena, graph.axes)) {}

  // Starts from the best of so many entries, of which each place in a line keeps one.
  void start(const Point& point, size_t entries) {
    query = point;
    flat_ = make_point(flat_codes_, graph_.axes, encoder.project(query, flat_codes_));
    frontier.clear();
    head_ = tail_ = visits = 0;
    WideFloats least[kEdgeVectors];
    WideWords chosen[kEdgeVectors];
    for (size_t v = 0; v < kEdgeVectors; ++v) least[v] = splat_wide(kHuge), chosen[v] = WideWords{};
    const Panels& panels = graph_.entry_points;
    const auto keep_least = [&](size_t, size_t at, WideFloats products) NEARKIN_IN_PLACE {
      const WideFloats squares = query.scale.square + load<WideFloats>(panels.squares + at);
      const WideFloats scores = weight_ * squares - 2 * products;
      const size_t v = at / kWideLanes % kEdgeVectors;
      chosen[v] = scores < least[v] ? load<WideWords>(graph_.entries + at) : chosen[v];
      least[v] = lesser(scores, least[v]);
    };
    entries = lesser(round_up(entries, kPanelRows), graph_.entry_count);
    for (size_t first = 0; first < entries; first += kPanelWidth) {
      multiply_panel<1>(&flat_, panels, first, keep_least);
    }
    for (size_t v = 0; v < kEdgeVectors; ++v) store(entries_ + v * kWideLanes, chosen[v]);
    frontier.add(entries_, [&](size_t e) NEARKIN_IN_PLACE { return least[e / kWideLanes]; });
  }

  // Measures a vertex, and adds its neighbours to the frontier.
  NEARKIN_INLINE Visit visit(RowId vertex) {
    ++visits;
    const float product = dot(query, graph_.points, vertex);
    fetch(share_);
    const float square = graph_.points.scales[vertex].square, anchor = weight_ * square;
    const float score = weight_ * query.scale.square + anchor - 2 * product;
    const float aside = query.scale.square - product * (product / (square + kTiny));
    const float prior = expected_sum(aside, graph_.axes);
    const Edges& edges = edges_of(graph_, vertex);
    const uint32_t* const signs = signs_of(graph_, vertex);
    frontier.add(edges.to, [&](size_t e) NEARKIN_IN_PLACE {
      const WideFloats across =
          signed_sums(flat_, signs + e, graph_.axes) * flat_.scale.step + prior;
      if ((e + kWideLanes) % (kDegree / 2) == 0) fetch(share_);
      const WideFloats along = load_factors(edges.slope + e) * (product - anchor);
      return score + load_factors(edges.bias + e) + along + load_factors(edges.gain + e) * across;
    });
    fetch(share_);
    return {score, vertex};
  }

  // Calls see(visit) for each, until no estimate is below bound(). A few blocks are always on their
  // way from memory, so the order is not quite the best first.
  template <class Bound, class See>
  NEARKIN_INLINE void run(Bound bound, See see) {
    for (;;) {
      while (tail_ - head_ < kInFlight) {
        const RowId vertex = frontier.take_best(bound());
        if (vertex == kNoRow) break;
        enqueue(vertex);
      }
      if (head_ == tail_) return;
      if (head_ + 1 == tail_) fetch(SIZE_MAX);
      see(visit(queue_[head_++ % kQueue]));
    }
  }

  static constexpr size_t kInFlight = 3;

  Encoder encoder;
  Frontier frontier;
  Point query;
  size_t visits;

 private:
  static constexpr size_t kQueue = 4, kFetchesPerBlock = 6;

  // Asks for a vertex's block, which is visited once those before it have been.
  NEARKIN_INLINE void enqueue(RowId vertex) {
    queue_[tail_++ % kQueue] = vertex;
    __builtin_prefetch(graph_.points.scales + vertex);
    fetch(SIZE_MAX);
    unfetched_ = codes_of(graph_.points, vertex);
    lines_left_ = graph_.points.stride / kCodeUnit;
    fetch(share_);
  }

  // The processor stalls if it is asked for a whole block at once, so a visit asks for the next
  // a few cache lines at a time.
  NEARKIN_INLINE void fetch(size_t lines) {
    lines = lesser(lines, lines_left_);
    fetch_lines(unfetched_, lines);
    unfetched_ += lines * kCodeUnit;
    lines_left_ -= lines;
  }

  const Graph& graph_;
  const float weight_;
  int8_t* const flat_codes_;
  Point flat_;  // the query's projection
  RowId entries_[kDegree], queue_[kQueue];
  size_t head_, tail_;
  const int8_t* unfetched_ = nullptr;
  size_t lines_left_ = 0;
  const size_t share_ = (graph_.points.stride / kCodeUnit - 1) / kFetchesPerBlock + 1;
};

}  // namespace
}  // namespace nearkin
