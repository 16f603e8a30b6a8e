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

// kEstimates says whether estimates are kept apart, or the lower keys serve as both.
template <bool kEstimates>
struct Shortlist {
  static constexpr size_t kVectors = kMostTracked / kLanes;
  static_assert(kVectors * kLanes == kMostTracked);

  float* lower;
  float* estimate;
  RowId* rows;
  size_t size;
  size_t capacity;
  // Entry i of the sorted estimates is lane i / kVectors of vector i % kVectors, so moving them all
  // up shifts only one vector. Zeros fill the front, which puts the k-th estimate last.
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
    const auto zeros = static_cast<int32_t>(kMostTracked - lesser(k, kMostTracked));
    for (size_t v = 0; v < kVectors; ++v) {
      const Ints entry = lane_numbers() * int32_t{kVectors} + static_cast<int32_t>(v);
      smallest[v] = entry < zeros ? Floats{} : splat(kInfinity);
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
  // floats' bit patterns, which sort as the values do.
  float select(size_t k) {
    store(estimate + size, splat(estimate[0]));
    Ints least = load<Ints>(estimate), most = least;
    for (size_t i = kLanes; i < size; i += kLanes) {
      least = lesser(least, load<Ints>(estimate + i));
      most = greater(most, load<Ints>(estimate + i));
    }
    store(estimate + size, splat(kInfinity));
    int32_t low = lane_least(least), high = lane_most(most);
    for (size_t within = size; within > k + k / 32 && low < high;) {
      const int32_t middle = low + (high - low) / 2;
      Ints counts = {};
      for (size_t i = 0; i < size; i += kLanes) counts -= load<Ints>(estimate + i) <= middle;
      if (const auto count = static_cast<size_t>(lane_sum(counts)); count >= k) {
        high = middle;
        within = count;
      } else {
        low = middle + 1;
      }
    }
    return bits_as<float>(high);
  }
};

}  // namespace
}  // namespace nearkin
