#include "tree/split.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "support/matrix.hpp"
#include "support/rounding.hpp"

namespace nearkin {
namespace {

using Four = float __attribute__((vector_size(16)));

constexpr size_t kMostSamples = 255;

// Lopsided splits could go as deep as there are rows. Past the first depth, all pivots are
// medians; past the second, rows are simply halved as they lie.
constexpr size_t kDeepestLopsided = 40;
constexpr size_t kDeepestChoice = 120;

Four load_four(const float* from) {
  Four value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

void store_four(float* to, Four value) { std::memcpy(to, &value, sizeof value); }

size_t sample_size(size_t count) {
  return std::min<size_t>(count, count > 16384 ? kMostSamples : count > 512 ? 47 : 15);
}

// Visits `samples` records spread over all. Partitioning has scrambled all but the largest sets, so
// a plain stride serves for the rest.
template <class Visit>
void for_samples(Records records, size_t samples, Visit visit) {
  const size_t stride = records.count / samples;
  const bool scramble = samples == kMostSamples;
  for (size_t i = 0; i < samples; ++i) {
    visit(i, records[scramble ? sample_position(i, samples, records.count) : i * stride]);
  }
}

// Folds each column's samples into two values, by step(first, second, value, the first record's).
// Both start as start(the first record's value).
template <class Start, class Step>
void fold_columns(Records records, size_t samples, float* first, float* second, Start start,
                  Step step) {
  const auto fold = [&]<class Values>(size_t column, Values origin) {
    std::memcpy(&origin, records[0] + column, sizeof origin);
    Values a = start(origin), b = a;
    for_samples(records, samples, [&](size_t, const float* record) {
      Values values;
      std::memcpy(&values, record + column, sizeof values);
      step(a, b, values, origin);
    });
    std::memcpy(first + column, &a, sizeof a);
    std::memcpy(second + column, &b, sizeof b);
  };
  if (records.columns < 4) {
    for (size_t c = 0; c < records.columns; ++c) fold(c, 0.0f);
  } else {
    for (size_t c = 0; c < records.columns; c += 4) fold(std::min(c, records.columns - 4), Four{});
  }
}

// Each column's mean, and its variance times the number of samples.
void measure_moments(Records records, size_t samples, float* means, float* variances) {
  fold_columns(
      records, samples, means, variances, [](auto origin) { return decltype(origin){}; },
      [](auto& sum, auto& squares, auto value, auto origin) {
        sum += value - origin;
        squares += (value - origin) * (value - origin);
      });
  const float share = 1 / static_cast<float>(samples);
  for (size_t c = 0; c < records.columns; ++c) {
    const float offset = means[c] * share;
    variances[c] -= means[c] * offset;
    means[c] = records[0][c] + offset;
  }
}

template <class Score>
size_t best_column(size_t columns, Score score) {
  size_t best = 0;
  float most = 0;
  for (size_t c = 0; c < columns; ++c) {
    best = score(c) > most ? c : best;
    most = std::max(most, score(c));
  }
  return best;
}

// The median, or the next float up if that parts the values more evenly. Either way equal values
// stay on one side, so that ties don't spread a query over both.
float even_pivot(float* values, size_t count) {
  std::nth_element(values, values + count / 2, values + count);
  const float median = values[count / 2];
  size_t lower = 0, higher = 0;
  for (size_t i = 0; i < count; ++i) {
    lower += values[i] < median;
    higher += values[i] > median;
  }
  return lower >= higher ? median : std::nextafter(median, kInfinity);
}

float median_pivot(Records records, size_t samples, size_t axis) {
  std::vector<float> values(samples);
  for_samples(records, samples, [&](size_t i, const float* record) { values[i] = record[axis]; });
  return even_pivot(values.data(), samples);
}

// kWords is the record's length where that is small, or 0.
template <size_t kWords>
void swap_records(float* a, float* b, size_t words) {
  if constexpr (kWords > 0) {
    char held[kWords * sizeof(float)];
    std::memcpy(held, a, sizeof held);
    std::memmove(a, b, sizeof held);
    std::memcpy(b, held, sizeof held);
  } else {
    const Four a_last = load_four(a + words - 4), b_last = load_four(b + words - 4);
    for (size_t w = 0; w + 4 < words; w += 4) {
      const Four held = load_four(a + w);
      store_four(a + w, load_four(b + w));
      store_four(b + w, held);
    }
    store_four(a + words - 4, b_last);
    store_four(b + words - 4, a_last);
  }
}

// No branch depends on the data: misplaced records are listed a block at a time from each end, and
// then swapped in pairs.
template <size_t kWords>
size_t partition_as(Records records, size_t axis, float pivot) {
  constexpr size_t kBlock = 128;
  const size_t words = kWords ? kWords : records.columns + 1;
  float* const first = records.first;
  const auto is_below = [&](size_t i) { return first[i * words + axis] < pivot; };
  const auto swap = [&](size_t a, size_t b) {
    swap_records<kWords>(first + a * words, first + b * words, words);
  };
  uint32_t high_ones[kBlock], low_ones[kBlock];
  size_t left = 0, right = records.count;  // between them lies what has not been looked at
  size_t highs = 0, highs_done = 0, lows = 0, lows_done = 0;
  while (left < right) {
    const bool need_highs = highs == highs_done, need_lows = lows == lows_done;
    if (need_highs) {
      const size_t end = left + std::min(kBlock, (right - left) / (need_lows ? 2 : 1));
      for (highs = highs_done = 0; left < end; ++left) {
        high_ones[highs] = static_cast<uint32_t>(left);
        highs += !is_below(left);
      }
    }
    if (need_lows) {
      const size_t end = right - std::min(kBlock, right - left);
      for (lows = lows_done = 0; right > end;) {
        low_ones[lows] = static_cast<uint32_t>(--right);
        lows += is_below(right);
      }
    }
    const size_t pairs = std::min(highs - highs_done, lows - lows_done);
    for (size_t i = 0; i < pairs; ++i) swap(high_ones[highs_done + i], low_ones[lows_done + i]);
    highs_done += pairs;
    lows_done += pairs;
  }
  // One side may have misplaced records left. They move to the boundary, innermost first.
  while (highs > highs_done) swap(high_ones[--highs], --left);
  while (lows > lows_done) swap(low_ones[--lows], left++);
  return left;
}

size_t partition(Records records, size_t axis, float pivot) {
  if (records.columns == 1) return partition_as<2>(records, axis, pivot);
  if (records.columns == 2) return partition_as<3>(records, axis, pivot);
  if (records.columns == 3) return partition_as<4>(records, axis, pivot);
  return partition_as<0>(records, axis, pivot);
}

}  // namespace

void measure(Records records, size_t samples, float* low, float* high) {
  fold_columns(
      records, samples, low, high, [](auto origin) { return origin; },
      [](auto& least, auto& most, auto value, auto) {
        least = least < value ? least : value;
        most = most > value ? most : value;
      });
}

Split split_records(Records records, AxisRule axis_rule, PivotRule pivot_rule, size_t depth,
                    float* scratch) {
  const size_t columns = records.columns;
  const Split halved = {0, kInfinity, records.count / 2};
  if (depth > kDeepestChoice) return halved;
  const size_t samples =
      pivot_rule == PivotRule::median ? records.count : sample_size(records.count);
  if (depth > kDeepestLopsided) pivot_rule = PivotRule::sample;

  float *const low = scratch, *const high = low + columns;
  float *const means = high + columns, *const variances = means + columns;
  if (axis_rule == AxisRule::spread || pivot_rule == PivotRule::midpoint)
    measure(records, samples, low, high);
  if (axis_rule == AxisRule::variance || pivot_rule == PivotRule::mean)
    measure_moments(records, samples, means, variances);
  const auto widest = [&] {
    return best_column(columns, [&](size_t c) { return high[c] - low[c]; });
  };
  const auto split_at = [&](size_t axis, float pivot) {
    return Split{static_cast<uint32_t>(axis), pivot, partition(records, axis, pivot)};
  };

  size_t axis = depth % columns;
  if (axis_rule == AxisRule::spread) axis = widest();
  if (axis_rule == AxisRule::variance)
    axis = best_column(columns, [&](size_t c) { return variances[c]; });
  const Split split =
      split_at(axis, pivot_rule == PivotRule::mean       ? means[axis]
                     : pivot_rule == PivotRule::midpoint ? (low[axis] + high[axis]) / 2
                                                         : median_pivot(records, samples, axis));
  if (split.below > 0 && split.below < records.count) return split;

  // The axis is constant, or nearly. Any other will do, if there is one.
  measure(records, records.count, low, high);
  axis = widest();
  return low[axis] < high[axis] ? split_at(axis, median_pivot(records, records.count, axis))
                                : halved;
}

}  // namespace nearkin
