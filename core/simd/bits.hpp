// Metrics of true and false. Each is one division of exact counts, so it is correctly rounded.
#pragma once

#include "../distances/sweep.hpp"
#include "vector.hpp"

namespace nearkin {
namespace {

constexpr size_t kMostBitRows = 512;

NEARKIN_INLINE int32_t common_bits(const char* a, const char* b, size_t words) {
  int32_t count = 0;
  for (size_t at = 0; at < 8 * words; at += 8) {
    count += __builtin_popcountll(load<uint64_t>(a + at) & load<uint64_t>(b + at));
  }
  return count;
}

// Short rows get loops of a known length.
void count_common(const char* rows, size_t count, const char* query, size_t words,
                  int32_t* __restrict both) {
  const auto each_row = [&](size_t length) __attribute__((always_inline)) {
    for (size_t i = 0; i < count; ++i) both[i] = common_bits(rows + 8 * length * i, query, length);
  };
  if (words == 1) return each_row(1);
  if (words == 2) return each_row(2);
  if (words == 4) return each_row(4);
  each_row(words);
}

// `both` counts the columns that are true in the row and the query, and `in_row` in the row.
void bit_distances(BitMetric metric, const int32_t* both, const int32_t* in_row, double in_query,
                   double columns, size_t count, double* __restrict distances) {
  const auto each_row = [&](auto formula) {
    for (size_t i = 0; i < count; ++i) {
      const double shared = both[i];
      distances[i] = formula(shared, in_row[i] - shared, in_query - shared);
    }
  };
  // Where the bottom is 0 so is the top, and the distance is 0.
  const auto ratio = [](double top, double bottom) { return top / greater(bottom, 1.0); };
  // With t true in both, x in the row alone and q in the query alone:
  switch (metric) {
    case BitMetric::hamming:
      return each_row([&](double, double x, double q) { return (x + q) / columns; });
    case BitMetric::jaccard:
      return each_row([&](double t, double x, double q) { return ratio(x + q, t + x + q); });
    case BitMetric::dice:
      return each_row([&](double t, double x, double q) { return ratio(x + q, 2 * t + x + q); });
    case BitMetric::rogerstanimoto:
      return each_row([&](double, double x, double q) { return 2 * (x + q) / (columns + x + q); });
    case BitMetric::russellrao:
      return each_row([&](double t, double, double) { return (columns - t) / columns; });
    case BitMetric::sokalsneath:
      return each_row(
          [&](double t, double x, double q) { return ratio(2 * (x + q), t + 2 * (x + q)); });
    case BitMetric::yule:
      return each_row([&](double t, double x, double q) {
        return ratio(2 * x * q, t * (columns - t - x - q) + x * q);
      });
  }
}

void sweep_bits(BitMetric metric, const Matrix& rows, const Matrix& queries, size_t columns,
                const Sweep& sweep) {
  constexpr size_t kBlockWords = 3072;  // these stay in the first cache
  const size_t words = rows.columns / 8, block = lesser(16 + kBlockWords / words, kMostBitRows);
  int32_t in_row[kMostBitRows], both[kMostBitRows];
  double distances[kMostBitRows + kDoubleLanes] = {};
  for (size_t begin = sweep.begin; begin < sweep.end; begin += block) {
    const size_t count = lesser(block, sweep.end - begin);
    for (size_t i = 0; i < count; ++i) {
      const char* const row = row_address(rows, begin + i);
      in_row[i] = common_bits(row, row, words);
    }
    for (size_t q = 0; q < sweep.count; ++q) {
      Collector& found = sweep.found[q];
      if (is_closed(found)) continue;
      const char* const query = row_address(queries, sweep.first + q);
      count_common(row_address(rows, begin), count, query, words, both);
      bit_distances(metric, both, in_row, common_bits(query, query, words),
                    static_cast<double>(columns), count, distances);
      for (size_t first = 0; first < count; first += kDoubleLanes) {
        const Longs near = load<Doubles>(distances + first) <= found.worst.distance;
        if (!lane_bits(bits_as<Ints>(near))) continue;
        for (size_t i = first; i < lesser(first + kDoubleLanes, count); ++i) {
          if (allows(sweep, begin + i)) offer(found, {distances[i], static_cast<RowId>(begin + i)});
        }
      }
    }
    check_in(*sweep.team);
  }
}

}  // namespace
}  // namespace nearkin
