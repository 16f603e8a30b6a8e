// A scan that lays a block of rows out in strips, column by column, for a batch of queries to
// share.
#pragma once

#include "simd/kernels.hpp"
#include "simd/vector.hpp"

namespace nearkin {
namespace {

constexpr size_t kStripVectors = 4;

// Where the rows of one strip go.
struct Offers {
  const Task& task;
  Neighbours& found;
  size_t first;

  // Offers the row in a lane at distance_of(row), if there is one and it is allowed.
  template <class DistanceOf>
  NEARKIN_INLINE void make(size_t lane, DistanceOf distance_of) const {
    const size_t row = first + lane;
    if (row >= task.end || !allows(found, row)) return;
    offer(found, {distance_of(row), static_cast<RowId>(row)});
  }
};

// Writes the rows in [begin, end) as strips of kRows, each value as layout.lay(value, column).
template <size_t kRows, class Layout, class Value>
NEARKIN_APART void lay_out(const Layout& layout, const Matrix& rows, size_t begin, size_t end,
                           Value* strips) {
  const size_t columns = rows.columns;
  with_values(rows, [&](auto* values) {
    for (size_t i = 0; i < round_up(end - begin, kRows); ++i) {
      const auto* const row = values + lesser(begin + i, end - 1) * columns;
      Value* const lane = strips + i / kRows * kRows * columns + i % kRows;
      for (size_t c = 0; c < columns; ++c) lane[c * kRows] = layout.lay(row[c], c);
    }
  });
}

// A Scan has:
//   kRows, the rows in a strip; Value, and Layout, a base whose `lay` gives a value of that type;
//   Query and pack(query, arena), a query in the form that offer_strip(strip, query, offers) takes.
template <class Scan>
void scan_strips(const Scan& scan, const Matrix& rows, const Task& task) {
  using Value = typename Scan::Value;
  constexpr size_t kBlockBytes = size_t{16} << 10;  // these stay in the first cache
  constexpr size_t kRows = Scan::kRows;
  const size_t columns = rows.columns;
  const size_t block = round_up(1 + kBlockBytes / (columns * sizeof(Value)), kRows);
  Neighbours* const all = start_all(task);
  Value* const strips = take<Value>(*task.arena, block * columns);
  auto* const packed = take<typename Scan::Query>(*task.arena, task.count);
  for (size_t q = 0; q < task.count; ++q) {
    double* const query = take<double>(*task.arena, columns);
    widen_row(task.queries, task.numbers[q], query);
    packed[q] = scan.pack(query, *task.arena);
  }

  for (size_t begin = task.begin; begin < task.end; begin += block) {
    const size_t end = lesser(begin + block, task.end);
    lay_out<kRows, typename Scan::Layout>(scan, rows, begin, end, strips);
    for (size_t q = 0; q < task.count; ++q) {
      Neighbours& found = all[q];
      for (size_t first = begin; first < end && !is_closed(found); first += kRows) {
        scan.offer_strip(strips + (first - begin) * columns, packed[q], {task, found, first});
      }
    }
    check_in(*task.team);
  }
  deliver_all(task, all);
}

}  // namespace
}  // namespace nearkin
