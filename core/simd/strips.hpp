// A scan that lays a block of rows out in strips, column by column, for a batch of queries to
// share.
#pragma once

#include "../distances/sweep.hpp"
#include "vector.hpp"

namespace nearkin {
namespace {

constexpr size_t kStripVectors = 4;

// Where the rows of one strip go.
struct Offers {
  const Sweep& sweep;
  Collector& found;
  size_t first;

  // Offers the row in a lane at distance_of(row), if there is one and it is allowed.
  template <class DistanceOf>
  NEARKIN_INLINE void make(size_t lane, DistanceOf distance_of) const {
    const size_t row = first + lane;
    if (row >= sweep.end || !allows(sweep, row)) return;
    offer(found, {distance_of(row), static_cast<RowId>(row)});
  }
};

// A Scan has:
//   kRows, the rows in a strip; Value and lay(value, column), a row's value as a strip holds it;
//   Query and seat(query, arena), a query in the form that offer_strip(strip, query, offers) takes.
template <class Scan>
void sweep_strips(const Scan& scan, const Matrix& rows, const Matrix& queries, const Sweep& sweep) {
  using Value = typename Scan::Value;
  constexpr size_t kBlockBytes = size_t{16} << 10;  // these stay in the first cache
  constexpr size_t kRows = Scan::kRows;
  const size_t columns = rows.columns;
  const size_t block = round_up(1 + kBlockBytes / (columns * sizeof(Value)), kRows);
  Value* const strips = take<Value>(*sweep.arena, block * columns);
  auto* const seated = take<typename Scan::Query>(*sweep.arena, sweep.count);
  for (size_t q = 0; q < sweep.count; ++q) {
    double* const query = take<double>(*sweep.arena, columns);
    widen_row(queries, sweep.first + q, query);
    seated[q] = scan.seat(query, *sweep.arena);
  }

  for (size_t begin = sweep.begin; begin < sweep.end; begin += block) {
    const size_t end = lesser(begin + block, sweep.end);
    with_values(rows, [&](auto* values) {
      for (size_t i = 0; i < round_up(end - begin, kRows); ++i) {
        const auto* const row = values + lesser(begin + i, end - 1) * columns;
        Value* const lane = strips + i / kRows * kRows * columns + i % kRows;
        for (size_t c = 0; c < columns; ++c) lane[c * kRows] = scan.lay(row[c], c);
      }
    });
    for (size_t q = 0; q < sweep.count; ++q) {
      Collector& found = sweep.found[q];
      for (size_t first = begin; first < end && !is_closed(found); first += kRows) {
        scan.offer_strip(strips + (first - begin) * columns, seated[q], {sweep, found, first});
      }
    }
    check_in(*sweep.team);
  }
}

}  // namespace
}  // namespace nearkin
