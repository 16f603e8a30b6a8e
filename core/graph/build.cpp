#include "graph/build.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "graph/candidates.hpp"
#include "scan/build.hpp"

namespace nearkin {
namespace {

// The share of a build that each step takes.
constexpr double kEncodingShare = 0.05, kCandidatesShare = 0.65, kPruningShare = 0.2,
                 kLinkingShare = 0.1;

// Adds up what all threads have done, and now and then tells the caller on its own.
class Progress {
 public:
  explicit Progress(const std::function<void(double)>& tell) : tell_(tell) {}

  void advance(double share) {
    std::unique_lock guard(lock_);
    untold_ += share;
    if (untold_ < 0.01 || std::this_thread::get_id() != caller_) return;
    guard.unlock();
    flush();
  }

  void flush() {
    std::unique_lock guard(lock_);
    const double share = std::exchange(untold_, 0);
    guard.unlock();
    tell_(share);
  }

 private:
  const std::function<void(double)>& tell_;
  const std::thread::id caller_ = std::this_thread::get_id();
  std::mutex lock_;
  double untold_ = 0;
};

class GraphBuilder {
 public:
  GraphBuilder(const Dataset& data, const Kernels& kernels, Progress& progress, Arena& arena,
               Team& team)
      : data_(data),
        kernels_(*kernels.graph),
        progress_(progress),
        arena_(arena),
        team_(team),
        count_(data.distinct),
        order_(count_) {
    constexpr size_t kOriginSample = 511;
    std::iota(order_.begin(), order_.end(), 0);
    const size_t columns = data.rows.columns, width = round_up(columns, kCodeUnit);
    double* const origin = take<double>(arena, 2 * columns);
    const auto row_at = [&](size_t vertex) { return held_row(data, vertex); };
    graph_.frame = fit_frame(data, kernels, count_, row_at, origin, kOriginSample);
    // Moving a query would change which products are the largest.
    if (data.metric.form == Form::inner) std::fill_n(origin, columns, 0);

    const Basis basis = spread_axes(data, kernels, graph_.frame, team);
    graph_.axes = basis.components;
    const size_t stride = width + graph_.axes * kDegree / 8 + sizeof(Edges);
    graph_.points = {take<int8_t>(arena, count_ * stride), stride, width,
                     take<Scale>(arena, count_)};
    pack_basis(basis);
    projected_ = take_points(count_, graph_.axes);
    for_vertices(kEncodingShare, [&](Vertices some, Arena& scratch) {
      kernels_.encode_points(data_, graph_, projected_, some, scratch);
    });
  }

  Lines choose_edges() {
    Arena briefly;
    const Lines candidates = {take<RowId>(briefly, count_ * kMostCandidates), kMostCandidates};
    const Lines edges = {take<RowId>(scratch_, count_ * kDegree), kDegree};
    const Points points = as_linked(projected_, briefly);
    const auto advance = [&](double share) { progress_.advance(kCandidatesShare * share); };
    order_ = find_candidates(points, count_, kernels_, candidates, advance, team_);
    for_vertices(kPruningShare, [&](Vertices some, Arena& scratch) {
      kernels_.prune(points, some, candidates, edges, scratch);
    });
    return edges;
  }

  Graph link(const RowId* edges) {
    choose_entries(edges);
    for_vertices(kLinkingShare, [&](Vertices some, Arena& scratch) {
      for (const size_t vertex : std::span(some.list, some.count)) {
        std::copy_n(edges + vertex * kDegree, kDegree, edges_of(graph_, vertex).to);
      }
      kernels_.encode_edges(data_, graph_, projected_, some, scratch);
    });
    return graph_;
  }

 private:
  Points take_points(size_t count, size_t width) {
    return {take<int8_t>(scratch_, count * width), width, width, take<Scale>(scratch_, count)};
  }

  RowId* kept(const std::vector<RowId>& vertices) {
    return std::ranges::copy(vertices, take<RowId>(arena_, vertices.size())).out - vertices.size();
  }

  void for_vertices(double share, const std::function<void(Vertices, Arena&)>& work) {
    constexpr size_t kVerticesPerTask = 512;
    team_.for_each(count_, kVerticesPerTask, [&](size_t begin, size_t end) {
      Arena scratch;
      work({&order_[begin], end - begin}, scratch);
      progress_.advance(share * static_cast<double>(end - begin) / static_cast<double>(count_));
    });
  }

  void pack_basis(const Basis& basis) {
    const Points axes = take_points(graph_.axes, graph_.points.width);
    std::vector<float> axis(axes.width);
    std::vector<RowId> all;
    for (RowId a = 0; a < graph_.axes; ++a) {
      for (size_t c = 0; c < data_.rows.columns; ++c) axis[c] = basis.values[c * graph_.axes + a];
      axes.scales[a] = kernels_.quantise(axis.data(), axes.width, codes_of(axes, a));
      all.push_back(a);
    }
    graph_.basis = kernels_.pack(axes, {all.data(), all.size()}, arena_);
  }

  // The points whose distances decide the edges. Under the inner product each is divided by its
  // squared norm: the longest rows, which are the likeliest answers, then lie together.
  Points as_linked(Points points, Arena& arena) const {
    constexpr float kShortest = 1e-12f;
    if (data_.metric.form != Form::inner) return points;
    Scale* const inverted = take<Scale>(arena, count_);
    for (size_t v = 0; v < count_; ++v) {
      const float square = graph_.points.scales[v].square + kShortest;
      const auto [step, own_square] = points.scales[v];
      inverted[v] = {step / square, (own_square + kShortest) / square / square};
    }
    points.scales = inverted;
    return points;
  }

  // Each entry is more than two edges from those before it. So they spread over the rows, the
  // first few are in the largest clusters, and even a cluster that no edge enters has one.
  void choose_entries(const RowId* edges) {
    const auto around = [&](size_t vertex) { return std::span(edges + vertex * kDegree, kDegree); };
    std::vector<RowId> entries, covered;
    std::vector<bool> is_covered(count_);
    const auto cover = [&](RowId vertex) {
      if (!is_covered[vertex]) covered.push_back(vertex);
      is_covered[vertex] = true;
    };
    for (const RowId vertex : scrambled(count_, count_, 1)) {
      if (is_covered[vertex]) continue;
      entries.push_back(vertex);
      cover(vertex);
      for (const RowId next : around(vertex)) {
        cover(next);
        std::ranges::for_each(around(next), cover);
      }
    }
    // An entry is repeated in its own place of a line, where it displaces no other.
    while (entries.size() % kPanelRows) {
      entries.push_back(entries[entries.size() % kDegree % entries.size()]);
    }
    graph_.entry_count = entries.size();
    graph_.entries = kept(entries);
    graph_.entry_points = kernels_.pack(projected_, {entries.data(), entries.size()}, arena_);
    for (size_t i = 0; i < entries.size(); ++i) {
      graph_.entry_points.squares[i] = graph_.points.scales[entries[i]].square;
    }
    graph_.order = kept(order_ = std::move(covered));
  }

  const Dataset& data_;
  const GraphKernels& kernels_;
  Progress& progress_;
  Arena& arena_;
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
  const auto [saved, size] = options.saved;
  const auto is_vertex = [&](RowId to) { return to < data.distinct; };
  require(
      !saved || (size == data.distinct * kDegree && std::all_of(saved, saved + size, is_vertex)),
      "its graph doesn't fit its rows.");
  Progress progress(options.advance);
  GraphBuilder builder(data, kernels, progress, arena, team);
  const Graph graph = builder.link(saved ? saved : builder.choose_edges().values);
  progress.flush();
  return graph;
}

}  // namespace nearkin
