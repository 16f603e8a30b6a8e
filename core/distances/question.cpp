#include "question.hpp"

#include <algorithm>
#include <limits>

namespace nearkin {
namespace {

constexpr size_t kItemsInFlight = size_t{1} << 20;
constexpr size_t kFewestRowsInPart = 256;

Collector make_collector(const Question& question, size_t query, Arena& arena) {
  const bool nearest = question.goal == Goal::nearest;
  Collector collector = {};
  collector.goal = question.goal;
  collector.k = question.k;
  collector.worst = {nearest ? std::numeric_limits<double>::infinity() : question.radii[query],
                     kNoRow};
  collector.capacity = nearest ? question.k + question.k / 2 + 4 : 32;
  collector.items = take<Neighbour>(arena, collector.capacity);
  collector.arena = &arena;
  return collector;
}

size_t divide_up(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }

}  // namespace

void answer(const Question& question, const Extent& extent, const Sweeper& sweeper, Output& output,
            Team& team) {
  const size_t queries = extent.queries, threads = team.size();
  if (queries == 0) return;
  const size_t most = std::min(extent.most_queries, 1 + kItemsInFlight / (question.k + 1));
  size_t batches = divide_up(queries, most), parts = 1;
  if (batches < threads && extent.splits_rows) {
    parts = std::min(threads / batches, 1 + extent.rows / (kFewestRowsInPart + 4 * question.k));
  }
  if (parts > 1) {
    output.split();
  } else {
    batches = std::min(round_up(batches, threads), queries);
  }

  team.for_each(batches * parts, 1, [&](size_t share, size_t) {
    const size_t batch = share / parts, part = share % parts;
    const size_t first = batch * queries / batches, count = (batch + 1) * queries / batches - first;
    Arena arena(&output.budget());
    Collector* const found = take<Collector>(arena, count);
    for (size_t q = 0; q < count; ++q) found[q] = make_collector(question, first + q, arena);
    sweeper({first, count, part * extent.rows / parts, (part + 1) * extent.rows / parts,
             question.allowed, found, &arena, &team});
    Results results(output);
    for (size_t q = 0; q < count; ++q) {
      if (question.goal == Goal::nearest) {
        sort_by_rank(found[q].items, found[q].size);
        found[q].size = std::min(found[q].size, question.k);
      }
      results.add(first + q, found[q]);
    }
    results.hand_over();
  });
  output.join(question.goal, queries);
}

}  // namespace nearkin
