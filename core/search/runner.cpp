#include "search/runner.hpp"

#include <algorithm>
#include <list>
#include <numeric>

#include "search/collector.hpp"
#include "support/arena.hpp"

namespace nearkin {
namespace {

// Batches of queries, times parts of the rows.
struct Shares {
  size_t batches;
  size_t parts;
};

// Several batches per thread, as cores differ in speed. Where that would leave threads idle, the
// rows are split as well or, if they can't be, the batches are made smaller.
Shares share_out(const Request& request, const Division& division, size_t threads) {
  const size_t queries = request.queries.rows;
  size_t batches = (queries + division.most - 1) / division.most;
  if (threads == 1 || queries == 0) return {batches, 1};
  batches = std::max(batches, std::min(8 * threads, queries / division.fewest));
  const size_t most_parts =
      division.parts != Parts::none ? 1 + division.rows / (256 + 4 * request.k) : 1;
  if (batches >= threads || most_parts == 1) {
    return {std::min(round_up(batches, threads), queries), 1};
  }
  return {batches, std::min(most_parts, std::lcm(batches, threads) / batches)};
}

bool is_grouped(const Request& request, size_t rows) {
  const Condition<int64_t> same = request.filter.same;
  return same.rows && std::is_sorted(same.queries, same.queries + request.queries.rows) &&
         std::is_sorted(same.rows, same.rows + rows);
}

void narrow_to_groups(Task& task) {
  const auto [rows, queries] = task.filter.same;
  const int64_t lowest = queries[task.numbers[0]], highest = queries[task.numbers[task.count - 1]];
  const int64_t* const first = std::lower_bound(rows + task.begin, rows + task.end, lowest);
  task.end = static_cast<size_t>(std::upper_bound(first, rows + task.end, highest) - rows);
  task.begin = static_cast<size_t>(first - rows);
}

// Each task takes over the memory of an earlier one, since fresh pages are slow.
struct TaskMemory {
  explicit TaskMemory(Budget* budget) : scratch(budget), kept(budget) {}
  Arena scratch, kept;
};

}  // namespace

size_t most_in_flight(const Request& request, size_t most) {
  constexpr size_t kBytesInFlight = size_t{16} << 20;
  const size_t each = 1 + 80 * request.k + 16 * request.queries.columns;
  return std::clamp<size_t>(kBytesInFlight / each, 1, most);
}

Work run(const Request& request, Division division, Team& team,
         const std::function<void(Task&)>& search) {
  const size_t queries = request.queries.rows;
  const bool grouped = division.parts == Parts::any && is_grouped(request, division.rows);
  if (grouped) division.fewest = division.most = std::min(division.most, kQueriesPerTask);
  const Shares shares = share_out(request, division, team.size());
  // A scan's batches end on whole register tiles where they are large enough.
  const size_t unit = division.parts != Parts::none && queries >= 24 * shares.batches ? 12 : 1;
  const auto first_query = [&](size_t batch) {
    return std::min(queries, round_up(batch * queries / shares.batches, unit));
  };
  const auto first_row = [&](size_t part) {
    return std::min(division.rows, round_up(part * division.rows / shares.parts, division.unit));
  };

  Budget budget = request.most_bytes;
  std::list<TaskMemory> idle;
  std::mutex lock;
  Work total = {0, 0, 0, 0, 0, division.order ? queries : 0, 0};
  request.collector->prepare(shares.parts);
  team.for_each(shares.batches * shares.parts, 1, [&](size_t share, size_t end) {
    if (share == end) return;
    const size_t batch = share / shares.parts, part = share % shares.parts;
    const size_t first = first_query(batch), count = first_query(batch + 1) - first;
    std::list<TaskMemory> own;
    std::unique_lock guard(lock);
    if (idle.empty()) idle.emplace_back(&budget);
    own.splice(own.end(), idle, idle.begin());
    guard.unlock();

    auto& [scratch, kept] = own.front();
    size_t* const numbers = take<size_t>(scratch, count);
    for (size_t i = 0; i < count; ++i) {
      numbers[i] = division.order ? division.order[first + i] : first + i;
    }
    Task task = {request, numbers,  count, part,    first_row(part), first_row(part + 1),
                 &team,   &scratch, &kept, nullptr, nullptr,         nullptr,
                 {}};
    if (grouped && count > 0) narrow_to_groups(task);
    search(task);
    scratch.rewind();

    guard.lock();
    idle.splice(idle.begin(), own);
    for (const auto counter : {&Work::nodes, &Work::screened, &Work::listed, &Work::refined,
                               &Work::verified, &Work::batched}) {
      total.*counter += task.work.*counter;
    }
  });
  request.collector->finish(team, budget);
  return total;
}

void make_room(Neighbours& found) { found.task->collector->make_room(found); }
void deliver(Neighbours& found) { found.task->collector->deliver(found); }
void deliver(const Task& task, const NearestLines& lines) { task.collector->deliver_lines(lines); }
void expect(const Task& task, const size_t* queries, size_t count) {
  task.collector->expect({queries, count});
}

void add_totals(const Task& task, size_t query, const Total* totals) {
  task.collector->add_totals(query, totals);
}

Neighbours* start_all(const Task& task) {
  Neighbours* const found = take<Neighbours>(*task.arena, task.count);
  for (size_t q = 0; q < task.count; ++q) {
    found[q] = make_neighbours(task, task.k ? task.k + task.k / 2 + 4 : 32);
    start(found[q], task.numbers[q]);
  }
  return found;
}

void deliver_all(const Task& task, Neighbours* all) {
  for (Neighbours* found = all; found < all + task.count; ++found) {
    if (task.k) {
      sort_by_rank(found->items, found->size);
      found->size = std::min(found->size, task.k);
    }
    deliver(*found);
  }
}

}  // namespace nearkin
