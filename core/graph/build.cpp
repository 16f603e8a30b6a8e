#include "graph/build.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <numeric>
#include <span>

#include "scan/build.hpp"

namespace nearkin {
float TUNE[32];
namespace {

void lap(const char* what) {
  static clock_t last;
  if (getenv("LAPS")) fprintf(stderr, "%s %.2f; ", what, double(clock() - last) / 1e6);
  last = clock();
}

class GraphBuilder {
 public:
  GraphBuilder(const Dataset& data, const Kernels& kernels, const GraphOptions& options,
               Arena& arena, Team& team)
      : data_(data), kernels_(*kernels.graph), options_(options), team_(team), count_(data.distinct), order_(count_) {
    std::iota(order_.begin(), order_.end(), 0);
    const size_t columns = data.rows.columns, width = round_up(columns, kCodeUnit);
    double* const storage = take<double>(arena, 2 * columns);
    graph_.frame = fit_frame(data, kernels, count_, [&](size_t i) { return held_row(data, i); }, storage, 511);
    // Moving a query would change which products are the largest.
    if (data.metric.form == Form::inner) std::fill_n(storage, columns, 0);
    graph_.axes = size_t(TUNE[18]);
    const size_t stride = width + graph_.axes * kDegree / 8 + sizeof(Edges);
    graph_.points = {take<int8_t>(arena, count_ * stride), stride, width, take<Scale>(arena, count_)};
    projected_ = take_points(count_, graph_.axes);
    lap("frame");
    pack_basis(spread_axes(data, kernels, graph_.frame, graph_.axes, team), arena);
    lap("basis");
    for_vertices(0.03, [&](Vertices some, Arena& scratch) {
      kernels_.encode_points(data_, graph_, projected_, some, scratch);
    });
    choose_entries(arena);
    lap("points");
  }

  Graph build() {
    const Lines candidates = take_lines(size_t(TUNE[19])), chosen = take_lines(kDegree);
    const Points linked = as_linked(TUNE[20] ? projected_ : graph_.points);
    const Lines near = {candidates.values, 2 * kDegree};
    order_ = partition(as_linked(projected_), count_, kernels_, near, team_);
    options_.advance(0.25);
    lap("partition");
    const size_t first = size_t(TUNE[17]);
    if (first < near.width) add_reverse(near, first, size_t(TUNE[14] * TUNE[15]));
    lap("reverse");
    const auto prune = [&](const Lines& from, const Lines& to, bool rough) {
      for_vertices(0.1, [&](Vertices some, Arena& scratch) { kernels_.prune(rough ? as_linked(projected_) : linked, some, from, to, scratch); });
      lap("prune");
    };
    const auto symmetrise = [&](int mode) {
      if (!mode) return;
      for (size_t v = 0; v < count_; ++v) {
        std::fill_n(std::copy_n(line_of(chosen, v), kDegree, line_of(near, v)), kDegree, v);
      }
      add_reverse(near, kDegree, 1, mode == 2 ? size_t(TUNE[25]) : kDegree);
      lap("reverse");
      if (mode == 1) return prune(near, chosen, false);
      for (size_t v = 0; v < count_; ++v) {
        RowId *const out = line_of(chosen, v), *const in = line_of(near, v);
        size_t n = size_t(TUNE[24]);
        const auto add = [&](RowId o) { if (n < kDegree && o != v && std::find(out, out + n, o) == out + n) out[n++] = o; };
        for (size_t e = kDegree; e < 2 * kDegree; ++e) add(in[e]);
        for (size_t e = 0; e < kDegree; ++e) add(in[e]);
      }
      lap("merge");
    };
    prune(near, chosen, TUNE[26]);
    symmetrise(int(TUNE[22]));
    link(chosen);
    for (int round = 0; round < TUNE[21]; ++round) {
      for_vertices(0.2, [&](Vertices some, Arena& scratch) { kernels_.explore(data_, graph_, some, candidates, scratch); });
      lap("explore");
      prune(candidates, chosen, false);
      symmetrise(int(TUNE[23]));
      link(chosen);
    }
    return graph_;
  }

  Graph restore() {
    const auto [edges, size] = options_.saved;
    require(size == count_ * kDegree && std::all_of(edges, edges + size, [&](RowId to) { return to < count_; }),
            "its graph doesn't fit its rows.");
    link({const_cast<RowId*>(edges), kDegree});
    return graph_;
  }

 private:
  Points take_points(size_t count, size_t width) {
    return {take<int8_t>(scratch_, count * width), width, width, take<Scale>(scratch_, count)};
  }

  Lines take_lines(size_t width) { return {take<RowId>(scratch_, count_ * width), width}; }

  void for_vertices(double share, const std::function<void(Vertices, Arena&)>& work) {
    constexpr size_t kGrain = 512, kReported = size_t{1} << 17;
    for (size_t first = 0; first < count_; first += kReported) {
      const size_t count = std::min(kReported, count_ - first);
      team_.for_each(count, kGrain, [&](size_t begin, size_t end) {
        Arena arena;
        work({&order_[first + begin], end - begin}, arena);
      });
      options_.advance(share * static_cast<double>(count) / static_cast<double>(count_));
    }
  }

  void pack_basis(const Basis& basis, Arena& arena) {
    const Points axes = take_points(graph_.axes, graph_.points.width);
    std::vector<float> axis(axes.width);
    std::vector<RowId> all(graph_.axes);
    for (RowId a = 0; a < graph_.axes; ++a) {
      for (size_t c = 0; c < data_.rows.columns; ++c) axis[c] = basis.values[c * graph_.axes + a];
      axes.scales[all[a] = a] = kernels_.quantise(axis.data(), axes.width, codes_of(axes, a));
    }
    graph_.basis = kernels_.pack(axes, {all.data(), all.size()}, arena);
  }

  void choose_entries(Arena& arena) {
    constexpr size_t kVerticesPerEntry = 32;
    graph_.entry_count = round_up(1 + count_ / kVerticesPerEntry, kPanelRows);
    graph_.entries = take<RowId>(arena, graph_.entry_count);
    const std::vector<RowId> drawn = scrambled(count_, std::min(count_, graph_.entry_count), 1);
    for (size_t i = 0; i < graph_.entry_count; ++i) graph_.entries[i] = drawn[i % drawn.size()];
    graph_.entry_points = kernels_.pack(projected_, {graph_.entries, graph_.entry_count}, arena);
    if (TUNE[27]) for (size_t i = 0; i < graph_.entry_count; ++i) {
      graph_.entry_points.squares[i] = graph_.points.scales[graph_.entries[i]].square;
    }
  }

  // The points whose distances decide the edges. Under the inner product each is divided by its
  // squared norm: the longest rows, which are the likeliest answers, then lie together.
  Points as_linked(Points points) {
    return points;
  }

  // Fills each line after its first `given` with vertices that list it, those that list it first
  // being first. The given part is made of equal stretches, each in order.
  void add_reverse(const Lines& lines, size_t given, size_t stretches, size_t ranks = 1000) {
    std::vector<uint8_t> filled(count_, static_cast<uint8_t>(given));
    const size_t stretch = given / stretches;
    for (size_t rank = 0; rank < std::min(ranks, stretch); ++rank) {
      for (const RowId vertex : order_) {
        for (size_t at = rank; at < given; at += stretch) {
          const RowId other = line_of(lines, vertex)[at];
          RowId* const line = line_of(lines, other);
          if (filled[other] < lines.width && std::find(line, line + filled[other], vertex) == line + filled[other]) line[filled[other]++] = vertex;
        }
      }
      team_.check_in();
    }
  }

  void link(const Lines& edges) {
    for_vertices(0.05, [&](Vertices some, Arena& scratch) {
      for (const RowId vertex : std::span(some.list, some.count)) {
        std::copy_n(line_of(edges, vertex), kDegree, edges_of(graph_, vertex).to);
      }
      kernels_.encode_edges(data_, graph_, projected_, some, scratch);
    });
    lap("link");
  }

  const Dataset& data_;
  const GraphKernels& kernels_;
  const GraphOptions& options_;
  Team& team_;
  const size_t count_;
  std::vector<RowId> order_;  // in which to take the vertices, so that their neighbours are cached
  Arena scratch_;
  Graph graph_;
  Points projected_;
};

}  // namespace

Graph build_graph(const Dataset& data, const Kernels& kernels, const GraphOptions& options,
                  Arena& arena, Team& team) {
  require(data.space.norm == Norm::l2 && !data.metric.periods, "no graph for this metric");
  require(data.rows.columns <= kMostCodedColumns, "too many columns");
  lap("\nfold");
  GraphBuilder builder(data, kernels, options, arena, team);
  return options.saved.list ? builder.restore() : builder.build();
}

}  // namespace nearkin
