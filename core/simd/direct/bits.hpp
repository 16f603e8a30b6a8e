// Metrics of true and false. Each is one division of exact counts, so it is correctly rounded.
#pragma once

#include "simd/kernels.hpp"
#include "simd/vector.hpp"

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

// Where the bottom is 0 so is the top, and the distance is 0.
double ratio(double top, double bottom) { return top / greater(bottom, 1.0); }

// Of n columns, t are true in both, x in the row alone and q in the query alone.
double hamming_of_bits(double, double x, double q, double n) { return (x + q) / n; }
double jaccard(double t, double x, double q, double) { return ratio(x + q, t + x + q); }
double dice(double t, double x, double q, double) { return ratio(x + q, 2 * t + x + q); }
double rogerstanimoto(double, double x, double q, double n) { return 2 * (x + q) / (n + x + q); }
double russellrao(double t, double, double, double n) { return (n - t) / n; }
double sokalsneath(double t, double x, double q, double) {
  return ratio(2 * (x + q), t + 2 * (x + q));
}
double yule(double t, double x, double q, double n) {
  return ratio(2 * x * q, t * (n - t - x - q) + x * q);
}

// `both` counts the columns that are true in the row and the query, and `in_row` in the row.
template <auto kFormula>
void bit_distances(const int32_t* both, const int32_t* in_row, double in_query, double columns,
                   size_t count, double* __restrict distances) {
  for (size_t i = 0; i < count; ++i) {
    const double shared = both[i];
    distances[i] = kFormula(shared, in_row[i] - shared, in_query - shared, columns);
  }
}

// A row is bits, padded with zeros to whole 64-bit words. The one parameter is how many it has.
NEARKIN_APART void scan_words(decltype(bit_distances<dice>)* measure, const Formula& formula,
                              const Matrix& rows, const Task& task) {
  require(formula.size == 1 && rows.element == Element::uint8 && rows.columns % 8 == 0 &&
              rows.columns <= INT32_MAX / 8,
          "rows must be whole words of bits");
  Neighbours* const all = start_all(task);
  constexpr size_t kBlockWords = 3072;  // these stay in the first cache
  const size_t words = rows.columns / 8, block = lesser(16 + kBlockWords / words, kMostBitRows);
  int32_t in_row[kMostBitRows], both[kMostBitRows];
  double distances[kMostBitRows + kDoubleLanes] = {};
  for (size_t begin = task.begin; begin < task.end; begin += block) {
    const size_t count = lesser(block, task.end - begin);
    for (size_t i = 0; i < count; ++i) {
      const char* const row = row_address(rows, begin + i);
      in_row[i] = common_bits(row, row, words);
    }
    for (size_t q = 0; q < task.count; ++q) {
      Neighbours& found = all[q];
      if (is_closed(found)) continue;
      const char* const query = row_address(task.queries, task.numbers[q]);
      count_common(row_address(rows, begin), count, query, words, both);
      measure(both, in_row, common_bits(query, query, words), formula.parameters[0], count,
              distances);
      for (size_t first = 0; first < count; first += kDoubleLanes) {
        const Longs near = load<Doubles>(distances + first) <= found.worst.distance;
        if (!lane_bits(bits_as<Ints>(near))) continue;
        for (size_t i = first; i < lesser(first + kDoubleLanes, count); ++i) {
          offer_if_allowed(found, {distances[i], static_cast<RowId>(begin + i)});
        }
      }
    }
    check_in(*task.team);
  }
  deliver_all(task, all);
}

template <auto kFormula>
void scan_bits(const Formula& formula, const Matrix& rows, Task& task) {
  scan_words(bit_distances<kFormula>, formula, rows, task);
}

}  // namespace
}  // namespace nearkin
