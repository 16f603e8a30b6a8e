// The rows that a screen could not reject, waiting for their canonical distance.
//
// Each has a proven `lower` key and an `estimate` of its distance. The k-th smallest estimate
// shows, long before anything is verified, about where the search will end.
#pragma once

#include "simd/kernels.hpp"
#include "simd/vector.hpp"

namespace nearkin {
namespace {

// The most entries that may be appended between two calls of Search::update.
constexpr size_t kMostAppended = 64;

// Up to this k, the smallest estimates are kept sorted in registers.
constexpr size_t kMostTracked = 16;

// The k-th smallest of these vectors' lanes.
template <size_t kCount>
NEARKIN_INLINE float kth_lane(const Floats (&values)[kCount], int32_t k) {
  Ints below[kCount] = {};
  const float* each = reinterpret_cast<const float*>(values);
  asm("" : "+r"(each) : "m"(values));  // A lane is quicker to spread from memory.
  NEARKIN_UNROLL
  for (size_t i = 0; i < kCount * kLanes; ++i) {
    for (size_t v = 0; v < kCount; ++v) below[v] -= each[i] < values[v];
  }
  Floats most = splat(-kInfinity);
  for (size_t v = 0; v < kCount; ++v) most = below[v] < k ? greater(most, values[v]) : most;
  return lane_most(most);
}

// kEstimates says whether estimates are kept apart, or the lower keys serve as both. kSigned
// says whether they may be negative.
template <bool kEstimates, bool kSigned>
struct Shortlist {
  static constexpr size_t kVectors = kMostTracked / kLanes;
  static_assert(kVectors * kLanes == kMostTracked);

  float* lower;
  float* estimate;
  RowId* rows;
  size_t size;
  size_t capacity;
  // Entry i of the sorted estimates is lane i / kVectors of vector i % kVectors, so moving them all
  // up shifts only one vector. The lowest key fills the front, which puts the k-th estimate last.
  Floats smallest[kVectors];

  void allocate(Arena& arena, size_t entries) {
    const size_t room = entries + kMostAppended + kLanes;
    capacity = entries;
    lower = take<float>(arena, room);
    estimate = kEstimates ? take<float>(arena, room) : lower;
    rows = take<RowId>(arena, room);
    size = 0;
  }

  NEARKIN_INLINE void forget_estimates(size_t k) {
    const auto unused = static_cast<int32_t>(kMostTracked - lesser(k, kMostTracked));
    for (size_t v = 0; v < kVectors; ++v) {
      const Ints entry = lane_numbers() * int32_t{kVectors} + static_cast<int32_t>(v);
      smallest[v] = entry < unused ? splat(kSigned ? -kInfinity : 0) : splat(kInfinity);
    }
  }

  NEARKIN_INLINE void append(unsigned chosen, Floats lowers, Floats estimates, Ints ids) {
    const size_t at = size;
    float *const to_lower = lower + at, *const to_estimate = estimate + at;
    RowId* const to_rows = rows + at;
    store_chosen(to_lower, lowers, chosen);
    if constexpr (kEstimates) store_chosen(to_estimate, estimates, chosen);
    store_chosen(to_rows, ids, chosen);
    size = at + count_lanes(chosen);
  }

  // Keeps the entries for which keep(lowers, estimates) holds.
  template <class Keep>
  NEARKIN_INLINE void filter(Keep keep) {
    const size_t before = size;
    size = 0;
    for (size_t i = 0; i < before; i += kLanes) {
      const Floats lowers = load<Floats>(lower + i), estimates = load<Floats>(estimate + i);
      const unsigned chosen = lane_bits(keep(lowers, estimates)) & first_lanes(before - i);
      append(chosen, lowers, estimates, load<Ints>(rows + i));
    }
  }

  NEARKIN_INLINE void drop_above(float limit) {
    filter([&](Floats lowers, Floats) { return lowers <= limit; });
  }

  // Merges the estimates from `first` on into the sorted ones, without a branch, and returns the
  // k-th.
  NEARKIN_INLINE float track(size_t first) {
    Floats sorted[kVectors];
    for (size_t v = 0; v < kVectors; ++v) sorted[v] = smallest[v];
    for (size_t i = first; i < size; ++i) {
      const Floats key = splat(estimate[i]);
      Floats before = shift_lanes(sorted[kVectors - 1]);
      if constexpr (kSigned) before = lane_numbers() == 0 ? splat(-kInfinity) : before;
      NEARKIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const Floats old = sorted[v];
        sorted[v] = lesser(old, greater(before, key));
        before = old;
      }
    }
    for (size_t v = 0; v < kVectors; ++v) smallest[v] = sorted[v];
    return sorted[kVectors - 1][kLanes - 1];
  }

  // For larger k: a value that at least k estimates, and not many more, are within. It bisects the
  // floats' bit patterns, which sort as the values do once those of negative ones are reversed.
  float select(size_t k) {
    const auto in_order = [](auto bits) {
      return kSigned ? bits ^ (bits >> 31 & INT32_MAX) : bits;
    };
    const auto at = [&](size_t i) { return in_order(load<Ints>(estimate + i)); };
    store(estimate + size, splat(estimate[0]));
    Ints least = at(0), most = least;
    for (size_t i = kLanes; i < size; i += kLanes) {
      least = lesser(least, at(i));
      most = greater(most, at(i));
    }
    store(estimate + size, splat(kInfinity));
    int32_t low = lane_least(least), high = lane_most(most);
    for (size_t within = size; within > k + k / 32 && low < high;) {
      const auto middle = static_cast<int32_t>((int64_t{low} + high) >> 1);
      Ints counts = {};
      for (size_t i = 0; i < size; i += kLanes) counts -= at(i) <= middle;
      if (const auto count = static_cast<size_t>(lane_sum(counts)); count >= k) {
        high = middle;
        within = count;
      } else {
        low = middle + 1;
      }
    }
    return bits_as<float>(in_order(high));
  }
};

}  // namespace
}  // namespace nearkin
