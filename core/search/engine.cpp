#include "search/engine.hpp"

#include <span>
#include <vector>

#include "scan/clusters.hpp"
#include "search/zero_queries.hpp"

namespace nearkin {

Engine::Engine(const Matrix& rows, const Formula& formula, const Kernels& kernels,
               const EngineOptions& options, Team& team)
    : data_(make_dataset(rows, formula, arena_)), kernels_(kernels) {
  if (std::holds_alternative<std::monostate>(options)) return;
  // Copies would take up all of one another's edges.
  const auto* const graph = std::get_if<GraphOptions>(&options);
  fold_duplicates(data_, graph != nullptr, arena_, team);
  if (graph) {
    graph_ = build_graph(data_, kernels, *graph, arena_, team);
  } else if (const auto* const tree = std::get_if<TreeOptions>(&options)) {
    require(data_.metric.form != Form::inner, "no tree bounds the inner product");
    tree_ = build_tree(data_, kernels, *tree, arena_, team);
  } else {
    require(!data_.metric.periods, "no scan wraps");
    codes_ = build_codes(data_, kernels, std::get<ScanOptions>(options), arena_, team);
  }
}

Work Engine::search(const Request& request, Team& team) const {
  if (tree_) return search_tree(request, team);
  // Each batch streams all the rows, and the float screen converts them too.
  const size_t fewest = !codes_ ? 16 : codes_->screen == Screen::floats ? 120 : 48;
  Division division = {data_.distinct, fewest, most_in_flight(request, kQueriesPerScan),
                       codes_ ? Parts::aligned : Parts::any};
  if (codes_ && codes_->screen == Screen::floats && scans_in_packets(request, data_))
    division = {data_.distinct, 256, 8192, Parts::none};
  Arena arena;
  if (codes_ && codes_->clusters.groups) {
    division.unit = kClusterGroupRows;
    if (request.queries.rows >= fewest)
      division.order = order_by_clusters(data_, kernels_, *codes_, request.queries, arena, team);
  }
  return run(request, division, team, [&](Task& task) {
    task.data = &data_;
    if (!answer_zero_queries(task)) return;
    if (!codes_) return kernels_.search_directly(task);
    if (codes_->screen == Screen::products) return kernels_.search_products(*codes_, task);
    kernels_.search_codes(*codes_, task);
  });
}

const Graph& Engine::graph() const {
  require(graph_.has_value(), "no graph was built");
  return *graph_;
}

Work Engine::walk(const Request& request, Effort effort, Team& team) const {
  constexpr size_t kMostInTask = 256;
  require(request.k > 0 && effort.width > 0 && effort.width < 1e18f, "bad k or width");
  // Rows that ask one after another for near rows find them in the cache.
  std::vector<size_t> order;
  if (are_the_rows(request.queries, data_.rows)) {
    for (const RowId vertex : std::span(graph().order, data_.distinct)) {
      for (RowId row = held_row(data_, vertex); row != kNoRow; row = copy_after(data_, row)) {
        order.push_back(row);
      }
    }
  }
  const Division division = {data_.distinct, 1, kMostInTask, Parts::none,
                             order.empty() ? nullptr : order.data()};
  return run(request, division, team, [&](Task& task) {
    task.data = &data_;
    if (answer_zero_queries(task)) kernels_.graph->search(graph(), effort, task);
  });
}

Work scan_formula(const Request& request, const Matrix& rows, const Formula& formula,
                  const Kernels& kernels, Team& team) {
  const size_t batch = most_in_flight(request, kQueriesPerScan);
  return run(request, {rows.rows, batch, batch}, team,
             [&](Task& task) { kernels.scan_formula(formula, rows, task); });
}

// Adding 0 to a given distance turns -0 into 0.
Work rank_table(const Request& request, Team& team) {
  const Matrix& table = request.queries;
  return run(request, {table.columns, kQueriesPerTask, kQueriesPerTask}, team, [&](Task& task) {
    Neighbours* const found = start_all(task);
    with_values(table, [&](auto* values) {
      for (size_t q = 0; q < task.count; ++q) {
        const auto* const line = values + task.numbers[q] * table.columns;
        for (size_t row = task.begin; row < task.end; ++row) {
          offer_if_allowed(found[q], {line[row] + 0.0, static_cast<RowId>(row)});
        }
        team.check_in();
      }
    });
    deliver_all(task, found);
  });
}

Work rank_lists(const Request& request, const Lists& lists, const double* distances, Team& team) {
  const size_t batch = most_in_flight(request, 4 * kQueriesPerTask);
  return run(request, {0, batch, batch, Parts::none}, team, [&](Task& task) {
    Neighbours* const found = start_all(task);
    for (size_t q = 0; q < task.count; ++q) {
      const int64_t* const range = lists.offsets + task.numbers[q];
      for (int64_t at = range[0]; at < range[1]; ++at) {
        offer_if_allowed(found[q], {distances[at] + 0.0, static_cast<RowId>(lists.rows[at])});
      }
    }
    deliver_all(task, found);
  });
}

}  // namespace nearkin
