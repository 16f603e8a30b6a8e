#include "engine.hpp"

#include <algorithm>
#include <numeric>

#include "codes_build.hpp"
#include "query_order.hpp"

namespace nearkin {
namespace {

// A job is cut into batches of queries times parts of the rows.
struct Shares {
  size_t batches;
  size_t parts;
};

// Batches of `fewest` to `most` queries; several a thread, as cores differ in speed. Where that
// leaves threads idle, the rows are split as well.
Shares share_out(size_t queries, size_t fewest, size_t most, size_t threads, size_t most_parts) {
  size_t batches = (queries + most - 1) / most;
  if (threads == 1) return {batches, 1};
  batches = std::max(batches, std::min(8 * threads, queries / fewest));
  if (batches >= threads) return {std::min(round_up(batches, threads), queries), 1};
  return {batches, std::min(most_parts, std::lcm(batches, threads) / batches)};
}

// Searches keep many queries in flight, to share the fetching of rows. Their state has to fit in
// memory, and should fit in the cache: with few columns that counts for more than the sharing.
size_t most_in_flight(const Job& job, bool tree) {
  constexpr size_t kBytesInFlight = size_t{16} << 20;
  const size_t most = !tree ? 240 : job.queries.columns <= 4 ? 96 : 1024;
  const size_t each = 80 * (job.goal == Goal::nearest ? job.k : 0) + 16 * job.queries.columns;
  return std::clamp<size_t>(kBytesInFlight / each, 1, most);
}

// Hands each task an arena that an earlier task has warmed, since fresh pages are slow.
class ScratchPool {
 public:
  explicit ScratchPool(Budget& budget) : budget_(budget) {}

  std::unique_ptr<Arena> borrow() {
    const std::lock_guard guard(lock_);
    if (idle_.empty()) return std::make_unique<Arena>(&budget_);
    auto arena = std::move(idle_.back());
    idle_.pop_back();
    return arena;
  }

  void give_back(std::unique_ptr<Arena> arena) {
    arena->rewind();
    const std::lock_guard guard(lock_);
    idle_.push_back(std::move(arena));
  }

 private:
  Budget& budget_;
  std::mutex lock_;
  std::vector<std::unique_ptr<Arena>> idle_;
};

}  // namespace

Engine::Engine(const Matrix& rows, Form family, double p, const double* weights,
               const Kernels& kernels)
    : data_(make_dataset(rows, family, p, weights, arena_)), kernels_(kernels) {}

void Engine::build_tree(const TreeOptions& options, Team& team) {
  fold_duplicates(data_, arena_, team);
  structure_ = nearkin::build_tree(data_, kernels_, options, arena_, team);
}

void Engine::build_codes(Screen screen, Team& team) {
  fold_duplicates(data_, arena_, team);
  structure_ = nearkin::build_codes(data_, kernels_, screen, {}, arena_, team);
}

void Engine::build_projected(size_t most_components, double least_energy, Team& team) {
  fold_duplicates(data_, arena_, team);
  Arena scratch;
  const Frame frame = scan_frame(data_, kernels_, scratch);
  const Basis basis = fit_basis(data_, kernels_, frame, most_components, least_energy, team);
  const Screen screen = basis.components > 0 ? Screen::projected : Screen::bytes;
  structure_ = nearkin::build_codes(data_, kernels_, screen, basis, arena_, team);
}

size_t Engine::components() const {
  const Codes* const codes = std::get_if<Codes>(&structure_);
  return codes ? codes->projection.components : 0;
}

Work Engine::search(Job job, Output& output, Team& team) const {
  const size_t queries = job.queries.rows;
  if (queries == 0) return {};
  job.data = &data_;
  job.team = &team;
  const Tree* const tree = std::get_if<Tree>(&structure_);
  const Codes* const codes = std::get_if<Codes>(&structure_);

  Arena arena(&output.budget());
  size_t* order = nullptr;
  const size_t in_flight = most_in_flight(job, tree);
  Shares shares;
  if (tree) {
    constexpr size_t kFewestSorted = 512, kCachedBytes = size_t{256} << 10;
    const size_t fewest = std::max<size_t>(1, std::min(in_flight / 2, queries / team.size()));
    shares = share_out(queries, fewest, 4096, team.size(), 1);
    if (queries >= kFewestSorted && bytes() > kCachedBytes) {
      order = take<size_t>(arena, queries);
      order_queries(data_, kernels_, *tree, job.queries, order, team);
    }
  } else {
    // Each batch streams all the rows, and the float screen converts them too.
    const size_t fewest = !codes ? 16 : codes->screen == Screen::floats ? 120 : 48;
    const size_t most_parts = 1 + data_.distinct / (256 + 4 * job.k);
    shares = share_out(queries, fewest, in_flight, team.size(), most_parts);
  }
  if (shares.parts > 1) output.split();

  // Batches end on whole register tiles where they are large enough.
  const size_t unit = !tree && queries >= 24 * shares.batches ? 12 : 1;
  const auto first_query = [&](size_t batch) {
    return std::min(queries, round_up(batch * queries / shares.batches, unit));
  };
  const auto first_row = [&](size_t part) {
    return std::min(data_.distinct, round_up(part * data_.distinct / shares.parts, kPanelUnit));
  };

  ScratchPool pool(output.budget());
  Work total = {};
  std::mutex lock;
  team.for_each(shares.batches * shares.parts, 1, [&](size_t share, size_t) {
    const size_t batch = share / shares.parts, part = share % shares.parts;
    const size_t first = first_query(batch), count = first_query(batch + 1) - first;
    auto scratch = pool.borrow();
    size_t* const numbers = order ? order + first : take<size_t>(*scratch, count);
    if (!order) std::iota(numbers, numbers + count, first);
    Results results(output);
    Job own = job;
    own.results = &results;
    Task task = {numbers,       count, in_flight, first_row(part), first_row(part + 1),
                 scratch.get(), {}};
    if (tree) {
      kernels_.search_tree(own, *tree, task);
    } else if (codes) {
      kernels_.search_codes(own, *codes, task);
    } else {
      kernels_.search_directly(own, task);
    }
    results.hand_over();
    pool.give_back(std::move(scratch));
    const std::lock_guard guard(lock);
    total = {total.nodes + task.work.nodes, total.screened + task.work.screened,
             total.listed + task.work.listed, total.refined + task.work.refined,
             total.verified + task.work.verified};
  });
  output.join(job.goal, queries);
  return total;
}

}  // namespace nearkin
