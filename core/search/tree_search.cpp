// Which of a tree's kernels answer a request. Those for large batches leave to the next whatever
// they can't prove.
#include "search/engine.hpp"
#include "search/zero_queries.hpp"
#include "tree/summary.hpp"

namespace nearkin {
namespace {

constexpr size_t kPilotQueries = 8;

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

// Whether voxels can answer the request, and its queries are enough to repay them.
bool suits_voxels(const Request& request, const Dataset& data) {
  constexpr size_t kLargestTable = size_t{1} << 18, kQueriesPerVoxel = 6;
  return request.k == 1 && !request.radii && !is_selective(request.filter) && !request.filter.own &&
         data.metric.form == Form::euclidean && !data.metric.weights && !data.metric.periods &&
         !is_widened(data.rows) && data.rows.columns <= kMostVoxelColumns &&
         voxels_wanted(data) <= kLargestTable &&
         request.queries.rows >= kQueriesPerVoxel * voxels_wanted(data) + 1024;
}

// Whether a tree's bytes can answer the request, and its queries are enough to repay them.
bool suits_bytes(const Request& request, const Dataset& data, const Tree& tree) {
  constexpr size_t kFewestColumns = 7;  // With fewer, a query visits too few rows to gain.
  constexpr size_t kFewestQueries = 48, kRowsPerQuery = 256;
  const size_t columns = data.rows.columns;
  return request.k > 0 && request.k <= kMostByteTreeK && !is_selective(request.filter) &&
         (data.space.norm == Norm::l1 || data.space.norm == Norm::l2) && !data.metric.periods &&
         tree.bound == Bound::box && columns >= kFewestColumns && columns <= kMostGridColumns &&
         data.distinct > 2 * request.k && data.distinct < INT32_MAX / 32 &&
         request.queries.rows >= kPilotQueries &&
         request.batch >= kFewestQueries + data.distinct / kRowsPerQuery;
}

// Bytes cost more for each query and less for each row, so they gain only where a walk is long or
// prunes little. A few of the queries are searched to find out, and are answered again later.
bool are_walks_long(Request request, const Dataset& data, const Tree& tree, const Kernels& kernels,
                    Team& team) {
  constexpr size_t kRowsPerNode = 32, kFewestValues = 16000;
  size_t numbers[kPilotQueries];
  for (size_t i = 0; i < kPilotQueries; ++i)
    numbers[i] = (2 * i + 1) * request.queries.rows / (2 * kPilotQueries);
  request.queries.rows = kPilotQueries;
  const Work work =
      run(request, {data.distinct, kPilotQueries, kPilotQueries, Parts::none, numbers}, team,
          [&](Task& task) {
            task.data = &data;
            if (answer_zero_queries(task)) kernels.search_tree(tree, kPilotQueries, task);
          });
  return (work.screened + kRowsPerNode * work.nodes) * data.rows.columns >
             kPilotQueries * kFewestValues ||
         2 * work.screened > kPilotQueries * data.distinct;
}

}  // namespace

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
  if (suits_bytes(request, data_, *tree_) && are_walks_long(request, data_, *tree_, kernels_, team))
    byte_tree = make_byte_tree(data_, kernels_, *tree_, arena, team);
  std::optional<Voxels> voxels;
  if (tree_->bound == Bound::box && suits_voxels(request, data_))
    voxels = make_voxels(data_, request.queries, arena);
  const size_t* order = nullptr;
  RowId* positions = nullptr;
  const bool is_large = !voxels && request.queries.rows >= kFewestSorted && bytes() > kCachedBytes;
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
    if (voxels) kernels_.search_voxels(*voxels, task);
    if (packed && task.count > 0) kernels_.search_in_packets(*tree_, task);
    if (byte_tree) kernels_.search_byte_tree(*tree_, *byte_tree, task);
    if (task.count == 0) return;
    (counts ? kernels_.count_in_tree : kernels_.search_tree)(*tree_, in_flight, task);
  });
}

}  // namespace nearkin
