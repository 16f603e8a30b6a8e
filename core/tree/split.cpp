#include "tree/split.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "support/matrix.hpp"
#include "support/rounding.hpp"

namespace nearkin {
namespace {

constexpr size_t kMostSamples = 255;

// Lopsided splits could go as deep as there are rows. Past the first depth, all pivots are
// medians; past the second, rows are simply halved as they lie.
constexpr size_t kDeepestLopsided = 40;
constexpr size_t kDeepestChoice = 120;

template <class T, size_t kCount>
struct Lanes {
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};

template <class V>
V load_lanes(const void* from) {
  V values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

// Calls use(column, a vector) for vectors of 16 bytes that cover the columns, or of 8 if a record
// is shorter. They may overlap, and may take in the id.
template <class C, class Use>
void for_vectors(Records<C> records, Use use) {
  constexpr size_t kCount = 16 / sizeof(C);
  if constexpr (kCount == 4) {
    if (records.stride() < kCount) return use(0, typename Lanes<C, 2>::Type{});
  }
  for (size_t c = 0; c < records.columns; c += kCount) {
    use(std::min(c, records.stride() - kCount), typename Lanes<C, kCount>::Type{});
  }
}

size_t sample_size(size_t count) {
  return std::min<size_t>(count, count > 16384 ? kMostSamples : count > 512 ? 47 : 15);
}

// Visits `samples` records spread over all. Partitioning has scrambled all but the largest sets, so
// a plain stride serves for the rest.
template <class C, class Visit>
void for_samples(Records<C> records, size_t samples, Visit visit) {
  const size_t stride = records.count / samples;
  const bool scramble = samples == kMostSamples;
  for (size_t i = 0; i < samples; ++i) {
    visit(i, records[scramble ? sample_position(i, samples, records.count) : i * stride]);
  }
}

// The mean, and the variance times the number of samples, of one vector of columns.
template <size_t kBytes, class C>
void measure_moments(Records<C> records, size_t samples, size_t column, float* means,
                     float* variances) {
  // Of int16, the even columns are one part and the odd ones another.
  constexpr size_t kParts = sizeof(float) / sizeof(C), kCount = kBytes / sizeof(float);
  using Bits = typename Lanes<uint32_t, kCount>::Type;
  using Ints = typename Lanes<int32_t, kCount>::Type;
  using Floats = typename Lanes<float, kCount>::Type;
  Bits present = {};  // An id, taken for a float, would be slow.
  for (size_t c = 0; c < kCount; ++c) present[c] = column + c < records.columns ? ~0u : 0;
  const auto read = [&](const C* record, size_t part) {
    const Bits bits = load_lanes<Bits>(record + column);
    if (kParts == 1) return std::bit_cast<Floats>(bits & present);
    return __builtin_convertvector(std::bit_cast<Ints>(part ? bits : bits << 16) >> 16, Floats);
  };
  Floats origin[kParts], sum[kParts] = {}, squares[kParts] = {};
  for (size_t part = 0; part < kParts; ++part) origin[part] = read(records[0], part);
  for_samples(records, samples, [&](size_t, const C* record) {
    for (size_t part = 0; part < kParts; ++part) {
      const Floats offsets = read(record, part) - origin[part];
      sum[part] += offsets;
      squares[part] += offsets * offsets;
    }
  });
  const float share = 1 / static_cast<float>(samples);
  for (size_t part = 0; part < kParts; ++part) {
    const Floats offset = sum[part] * share;
    const Floats mean = origin[part] + offset, variance = squares[part] - sum[part] * offset;
    for (size_t c = 0; c < kCount; ++c) {
      means[column + c * kParts + part] = mean[c];
      variances[column + c * kParts + part] = variance[c];
    }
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

template <class C>
float median_pivot(Records<C> records, size_t samples, size_t axis) {
  std::vector<float> values(samples);
  for_samples(records, samples, [&](size_t i, const C* record) { values[i] = record[axis]; });
  return even_pivot(values.data(), samples);
}

// kBytes is the record's length where that is small, or 0.
template <size_t kBytes>
__attribute__((always_inline)) inline void swap_records(char* a, char* b, size_t bytes) {
  struct Piece {
    char bytes[kBytes ? kBytes : 16];
  };
  const auto take = [](const char* from) {
    Piece piece;
    std::memcpy(&piece, from, sizeof piece);
    return piece;
  };
  const auto put = [](char* to, Piece piece) { std::memcpy(to, &piece, sizeof piece); };
  const size_t last = bytes - sizeof(Piece);
  const Piece a_last = take(a + last), b_last = take(b + last);
  for (size_t at = 0; at < last; at += sizeof(Piece)) {
    const Piece held = take(a + at);
    put(a + at, take(b + at));
    put(b + at, held);
  }
  put(a + last, b_last);
  put(b + last, a_last);
}

// No branch depends on the data: misplaced records are listed a block at a time from each end, and
// then swapped in pairs.
template <size_t kBytes, class C>
size_t partition_as(Records<C> records, size_t axis, float pivot) {
  constexpr size_t kBlock = 128;
  const size_t bytes = kBytes ? kBytes : records.stride() * sizeof(C);
  char* const first = reinterpret_cast<char*>(records.first);
  using Key = decltype(+C{});
  const auto key = static_cast<Key>(std::is_integral_v<C> ? std::ceil(pivot) : pivot);
  const auto is_below = [&](size_t i) {
    return reinterpret_cast<const C*>(first + i * bytes)[axis] < key;
  };
  const auto swap = [&](size_t a, size_t b) {
    swap_records<kBytes>(first + a * bytes, first + b * bytes, bytes);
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

size_t partition(Records<int16_t> records, size_t axis, float pivot) {
  return partition_as<0>(records, axis, pivot);
}

size_t partition(Records<float> records, size_t axis, float pivot) {
  if (records.columns == 1) return partition_as<8>(records, axis, pivot);
  if (records.columns == 2) return partition_as<12>(records, axis, pivot);
  if (records.columns == 3) return partition_as<16>(records, axis, pivot);
  return partition_as<0>(records, axis, pivot);
}

}  // namespace

template <class Coordinate>
void measure(Records<Coordinate> records, size_t samples, float* low, float* high) {
  for_vectors(records, [&]<class Values>(size_t column, Values) {
    Values least = load_lanes<Values>(records[0] + column), most = least;
    for_samples(records, samples, [&](size_t, const Coordinate* record) {
      const auto values = load_lanes<Values>(record + column);
      least = least < values ? least : values;
      most = most > values ? most : values;
    });
    for (size_t c = 0; c < sizeof least / sizeof(Coordinate); ++c) {
      low[column + c] = least[c];
      high[column + c] = most[c];
    }
  });
}

template <class Coordinate>
Split split_records(Records<Coordinate> records, AxisRule axis_rule, PivotRule pivot_rule,
                    size_t depth, float* scratch) {
  const size_t columns = records.columns;
  const Split halved = {0, kInfinity, records.count / 2};
  if (depth > kDeepestChoice) return halved;
  const size_t samples =
      pivot_rule == PivotRule::median ? records.count : sample_size(records.count);
  if (depth > kDeepestLopsided) pivot_rule = PivotRule::sample;

  float *const low = scratch, *const high = low + records.stride();
  float *const means = high + records.stride(), *const variances = means + records.stride();
  if (axis_rule == AxisRule::spread || pivot_rule == PivotRule::midpoint)
    measure(records, samples, low, high);
  if (axis_rule == AxisRule::variance || pivot_rule == PivotRule::mean) {
    for_vectors(records, [&](size_t column, auto shape) {
      measure_moments<sizeof shape>(records, samples, column, means, variances);
    });
  }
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

template void measure(Records<float>, size_t, float*, float*);
template void measure(Records<int16_t>, size_t, float*, float*);
template Split split_records(Records<float>, AxisRule, PivotRule, size_t, float*);
template Split split_records(Records<int16_t>, AxisRule, PivotRule, size_t, float*);

}  // namespace nearkin
