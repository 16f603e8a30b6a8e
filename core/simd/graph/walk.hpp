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
    entries = lesser(round_up(entries, kPanelRows), graph_.entry_count);
    for (size_t first = 0; first < entries; first += kPanelWidth) {
      multiply_panel<1>(&flat_, panels, first, [&](size_t, size_t at, WideFloats products) NEARKIN_IN_PLACE {
        const WideFloats squares = query.scale.square + load<WideFloats>(panels.squares + at);
        const WideFloats scores = weight_ * squares - 2 * products;
        const size_t v = at / kWideLanes % kEdgeVectors;
        chosen[v] = scores < least[v] ? load<WideWords>(graph_.entries + at) : chosen[v];
        least[v] = lesser(scores, least[v]);
      });
    }
    for (size_t v = 0; v < kEdgeVectors; ++v) store(entries_ + v * kWideLanes, chosen[v]);
    frontier.add(entries_, [&](size_t e) NEARKIN_IN_PLACE { return least[e / kWideLanes]; });
  }

  // Asks for a vertex's block, which is visited once those before it have been.
  NEARKIN_INLINE void enqueue(RowId vertex) {
    queue_[tail_++ % kQueue] = vertex;
    __builtin_prefetch(graph_.points.scales + vertex);
    const int8_t* const block = codes_of(graph_.points, vertex);
    for (size_t at = 0; at < graph_.points.stride; at += kCodeUnit) __builtin_prefetch(block + at, 0, 2);
  }

  // Calls see(visit) for each, until no estimate is_wanted. A few blocks are always on their way
  // from memory, so the order is not quite the best first.
  template <class IsWanted, class See>
  NEARKIN_INLINE void run(IsWanted is_wanted, See see) {
    const size_t depth = static_cast<size_t>(TUNE[4]);
    for (;;) {
      while (tail_ - head_ < depth) {
        const RowId vertex = frontier.take_best(is_wanted);
        if (vertex == kNoRow) break;
        enqueue(vertex);
      }
      if (head_ == tail_) return;
      see(visit(queue_[head_++ % kQueue]));
    }
  }

  Encoder encoder;
  Frontier frontier;
  Point query;
  size_t visits;

 private:
  static constexpr size_t kQueue = 8;

  NEARKIN_INLINE Visit visit(RowId vertex) {
    ++visits;
    const float product = dot(query, graph_.points, vertex);
    const float anchor = weight_ * graph_.points.scales[vertex].square;
    const float score = weight_ * query.scale.square + anchor - 2 * product;
    const Edges& edges = edges_of(graph_, vertex);
    const uint32_t* const signs = signs_of(graph_, vertex);
    frontier.add(edges.to, [&](size_t e) NEARKIN_IN_PLACE {
      const WideFloats across = signed_sums(flat_, signs + e, graph_.axes) * flat_.scale.step;
      const WideFloats along = load_factors(edges.slope + e) * (product - anchor);
      return score + load_factors(edges.bias + e) + along + load_factors(edges.gain + e) * across;
    });
    return {score, vertex};
  }

  const Graph& graph_;
  const float weight_;
  int8_t* const flat_codes_;
  Point flat_;  // the query's projection
  RowId entries_[kDegree], queue_[kQueue];
  size_t head_, tail_;
};

// A vertex's candidates are those that a short walk from it visits, and the best that it only sees.
void explore(const Dataset& data, const Graph& graph, Vertices vertices, const Lines& candidates,
             Arena& arena) {
  const size_t kVisits = static_cast<size_t>(TUNE[5]), kEntries = static_cast<size_t>(TUNE[6]);
  Walk walk(data, graph, arena);
  for (size_t i = 0; i < vertices.count; ++i) {
    const RowId vertex = vertices.list[i];
    RowId* const line = line_of(candidates, vertex);
    walk.start(point_of(graph.points, vertex), kEntries);
    walk.frontier.mark(vertex);
    walk.enqueue(vertex);
    size_t count = 0;
    Visit seen[1024];
    walk.run([&](float) { return walk.visits < kVisits; },
             [&](Visit visit) {
               if (visit.vertex == vertex) return;
               size_t at = count++;
               for (; at > 0 && seen[at - 1].score > visit.score; --at) seen[at] = seen[at - 1];
               seen[at] = visit;
             });
    count = lesser(count, candidates.width);
    for (size_t j = 0; j < count; ++j) line[j] = seen[j].vertex;
    for (; count < candidates.width; ++count) {
      const RowId other = walk.frontier.take_best([](float) { return true; });
      line[count] = other == kNoRow ? vertex : other;
    }
  }
}

}  // namespace
}  // namespace nearkin
