#include "search/engine.hpp"

#include <span>
#include <vector>

#include "scan/clusters.hpp"
#include "search/zero_queries.hpp"
#include "tree/summary.hpp"

namespace nearkin {
namespace {

bool are_the_rows(const Matrix& queries, const Matrix& rows) {
  return queries.data == rows.data && queries.rows == rows.rows && queries.element == rows.element;
}

// Whether the request totals all pairs of the rows, so that half of them give the answer.
bool counts_own_pairs(const Request& request, const Matrix& rows) {
  return request.needs.bins.pooled && !request.needs.bins.weights &&
         !is_selective(request.filter) && !request.filter.own &&
         are_the_rows(request.queries, rows) && rows.rows < INT32_MAX;
}

// Whether packets can answer the request, and its queries are dense enough to make them pay.
bool suits_packets(const Request& request, const Dataset& data, const Tree& tree) {
  constexpr size_t kFewestQueries = 64;
  const size_t queries = request.queries.rows, columns = data.rows.columns;
  const size_t enough = columns < kMostPacketColumns ? data.distinct / 16 : 2 * data.distinct;
  const size_t k = request.k + (request.filter.own != nullptr);
  return request.k > 0 && k <= kMostPacketK && k < data.distinct && !request.radii &&
         !is_selective(request.filter) && !data.next_copy && !data.metric.weights &&
         data.metric.form == Form::euclidean && tree.bound == Bound::box &&
         columns <= kMostPacketColumns && queries >= std::max(kFewestQueries, enough);
}

// Whether cells can answer the request, and its queries are enough to repay them.
bool suits_cells(const Request& request, const Dataset& data) {
  constexpr size_t kLargestTable = size_t{1} << 18, kQueriesPerCell = 6;
  return request.k == 1 && !request.radii && !is_selective(request.filter) && !request.filter.own &&
         data.metric.form == Form::euclidean && !data.metric.weights && !data.metric.periods &&
         !is_widened(data.rows) && data.rows.columns <= kMostCellColumns &&
         cells_wanted(data) <= kLargestTable &&
         request.queries.rows >= kQueriesPerCell * cells_wanted(data) + 1024;
}

// Whether a tree's bytes can answer the request, and its queries are enough to repay them.
bool suits_bytes(const Request& request, const Dataset& data, const Tree& tree) {
  constexpr size_t kFewestColumns = 7;  // With fewer, a query visits too few rows to gain.
  constexpr size_t kFewestQueries = 48, kRowsPerQuery = 256;
  const size_t columns = data.rows.columns;
  return request.k > 0 && request.k <= kMostByteTreeK && !is_selective(request.filter) &&
         (data.space.norm == Norm::l1 || data.space.norm == Norm::l2) && !data.metric.periods &&
         tree.bound == Bound::box && columns >= kFewestColumns && columns <= kMostGridColumns &&
         data.distinct > 2 * request.k && data.distinct < INT32_MAX / 8 &&
         request.batch >= kFewestQueries + data.distinct / kRowsPerQuery;
}

}  // namespace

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

Work Engine::search_tree(const Request& request, Team& team) const {
  constexpr size_t kFewestSorted = 512, kCachedBytes = size_t{256} << 10, kMostInTask = 4096;
  constexpr size_t kRowsPerSummarisedQuery = 512;
  // With few columns, or a tree that stays in the cache, sharing nodes counts for less than the
  // memory that the queries' state takes up.
  constexpr size_t kSmallTreeBytes = size_t{2} << 20;
  const size_t wanted = data_.rows.columns <= 4 ? 96 : bytes() < kSmallTreeBytes ? 160 : 1024;
  const size_t in_flight = most_in_flight(request, wanted);
  Arena arena;
  const bool counts =
      request.needs.bins.count > 0 && tree_->top.keeps_distances && !has_conditions(request.filter);
  const bool packed = suits_packets(request, data_, *tree_);
  std::optional<ByteTree> byte_tree;
  if (suits_bytes(request, data_, *tree_))
    byte_tree = make_byte_tree(data_, kernels_, *tree_, arena, team);
  std::optional<Cells> cells;
  if (tree_->bound == Bound::box && suits_cells(request, data_))
    cells = make_cells(data_, request.queries, arena);
  const size_t* order = nullptr;
  RowId* positions = nullptr;
  const bool is_large = !cells && request.queries.rows >= kFewestSorted && bytes() > kCachedBytes;
  if (counts && counts_own_pairs(request, data_.rows))
    positions = take<RowId>(arena, data_.rows.rows);
  if (positions || (is_large && are_the_rows(request.queries, data_.rows))) {
    order = order_own_rows(data_, *tree_, positions, arena);
  } else if (is_large) {
    // A task of packets sorts its own queries finely.
    const size_t buckets = request.queries.rows / (packed ? 1024 : 4);
    order = order_queries(data_, kernels_, *tree_, request.queries, buckets, arena, team);
  }
  const Filter& filter = request.filter;
  const NodeSummary* summary = nullptr;
  if ((filter.other.rows || filter.before.rows) &&
      request.batch * kRowsPerSummarisedQuery > data_.rows.rows) {
    summary = summarise(data_, *tree_->top.root, filter, arena);
  }
  // Unless they come sorted, the more queries a task has, the closer those of a packet lie.
  const size_t fewest = packed ? 512 : (in_flight + 1) / 2;
  const size_t most = packed && !order ? 4 * kMostInTask : kMostInTask;
  const Division division = {data_.distinct, fewest, most, Parts::none, order};
  return run(request, division, team, [&](Task& task) {
    task.data = &data_;
    task.positions = positions;
    task.summary = summary;
    if (!answer_zero_queries(task)) return;
    if (cells) kernels_.search_cells(*cells, task);
    if (packed && task.count > 0) kernels_.search_in_packets(*tree_, task);
    if (byte_tree) kernels_.search_byte_tree(*tree_, *byte_tree, task);
    if (task.count == 0) return;
    (counts ? kernels_.count_in_tree : kernels_.search_tree)(*tree_, in_flight, task);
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
