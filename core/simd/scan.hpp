// The scan: a batch of queries against all rows, a cache's worth of rows at a time.
#pragma once

#include "embed.hpp"
#include "search.hpp"

namespace nearkin {
namespace {

// The ids of the held rows from `position` on. Lanes past the last row hold anything.
NEARKIN_INLINE Ints held_rows(const Dataset& data, size_t position) {
  using Ids = Vector<RowId, kLanes>;
  if (!data.first_copies) {
    return bits_as<Ints>(bits_as<Ids>(lane_numbers()) + static_cast<RowId>(position));
  }
  Ids ids;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    ids[lane] = data.first_copies[lesser(position + lane, data.distinct - 1)];
  }
  return bits_as<Ints>(ids);
}

// The rows in a block: whole panels that fill about `kBlockBytes`.
size_t block_rows(size_t bytes_a_row) {
  constexpr size_t kBlockBytes = size_t{96} << 10;
  return round_up(lesser<size_t>(1 + kBlockBytes / bytes_a_row, 4096), kPanelUnit);
}

// A screen has:
//   Query, a Search with whatever else it keeps for each query; allocate(query);
//   Tile, which holds up to kQueries queries in the kernel's form; make_tile(); seat(tile, slot,
//   ...); block(), a number of rows; open(begin, end); sweep(tile, queries, count, begin, end).
template <class AnyScreen>
void scan(const Job& job, Task& task, AnyScreen screen) {
  using Query = typename AnyScreen::Query;
  using Tile = typename AnyScreen::Tile;
  constexpr size_t kQueries = AnyScreen::kQueries;
  size_t active = task.query_count;
  Query* const queries = take<Query>(*task.arena, active);
  size_t* const numbers = take<size_t>(*task.arena, active);
  Tile* const tiles = take<Tile>(*task.arena, (active + kQueries - 1) / kQueries);
  for (size_t q = 0; q < active; ++q) {
    if (q % kQueries == 0) tiles[q / kQueries] = screen.make_tile();
    screen.allocate(queries[q]);
    queries[q].start(numbers[q] = task.queries[q]);
  }

  while (active > 0) {
    for (size_t q = 0; q < active; ++q) {
      screen.seat(tiles[q / kQueries], q % kQueries, numbers[q], queries[q]);
      queries[q].begin();
    }
    for (size_t begin = task.begin; begin < task.end; begin += screen.block()) {
      const size_t end = lesser(begin + screen.block(), task.end);
      screen.open(begin, end);
      for (size_t q = 0; q < active; q += kQueries) {
        screen.sweep(tiles[q / kQueries], queries + q, lesser(kQueries, active - q), begin, end);
      }
      task.work.screened += active * (end - begin);
      if (task.work.verified > job.most_verified) return;
      check_in(*job.team);
    }
    size_t lost = 0;
    for (size_t q = 0; q < active; ++q) {
      if (queries[q].finish()) {
        deliver(*job.results, numbers[q], queries[q].exact.found);
      } else {
        queries[q].start_again();
        queries[lost] = queries[q];
        numbers[lost++] = numbers[q];
      }
    }
    active = lost;
  }
}

// The gauge of the integer screens, whose keys are plain stand-in distances.
struct DistanceGauge {
  const Dataset* data;
  double scale;

  // The constant term covers squares that underflow.
  NEARKIN_INLINE float limit(double distance) const {
    return rounded_up(stand_in_radius(*data, distance) * scale * (1 + 0x1p-20) + 0x1p-50);
  }
  NEARKIN_INLINE float expected_limit(float guess) const {
    return guess * (1 + 0x1p-18f) + 2 * limit(0);
  }
  static size_t refine(RowId*, size_t count, float, Work&) { return count; }
};

}  // namespace
}  // namespace nearkin
