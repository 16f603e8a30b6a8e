// The rows that a screen could not reject, waiting for their canonical distance.
//
// Each has a proven `lower` key and a `guess` of its distance. The k-th smallest guess shows, long
// before anything is verified, about where the search will end.
#pragma once

#include "../kernels.hpp"
#include "vector.hpp"

namespace nearkin {
namespace {

// The most entries that may be appended between two calls of Search::update.
constexpr size_t kMostAppended = 64;

// Up to this k, the smallest guesses are kept sorted in registers.
constexpr size_t kMostTracked = 16;

// kGuesses says whether guesses are kept apart, or the lower keys serve as both.
template <bool kGuesses>
struct Shortlist {
  static constexpr size_t kVectors = kMostTracked / kLanes;

  float* lower;
  float* guess;
  RowId* rows;
  size_t size;
  size_t capacity;
  // Entry i of the sorted guesses is lane i / kVectors of vector i % kVectors, so moving them all
  // up shifts only one vector. Zeros fill the front, which puts the k-th guess last.
  Floats smallest[kVectors];

  void allocate(Arena& arena, size_t entries) {
    const size_t room = entries + kMostAppended + kLanes;
    capacity = entries;
    lower = take<float>(arena, room);
    guess = kGuesses ? take<float>(arena, room) : lower;
    rows = take<RowId>(arena, room);
    size = 0;
  }

  NEARKIN_INLINE void forget_guesses(size_t k) {
    const auto zeros = static_cast<int32_t>(kMostTracked - lesser(k, kMostTracked));
    for (size_t v = 0; v < kVectors; ++v) {
      const Ints entry = lane_numbers() * int32_t{kVectors} + static_cast<int32_t>(v);
      smallest[v] = entry < zeros ? Floats{} : splat(kInfinity);
    }
  }

  NEARKIN_INLINE void append(unsigned chosen, Floats lowers, Floats guesses, Ints ids) {
    const size_t at = size;
    float *const to_lower = lower + at, *const to_guess = guess + at;
    RowId* const to_rows = rows + at;
    store_chosen(to_lower, lowers, chosen);
    if constexpr (kGuesses) store_chosen(to_guess, guesses, chosen);
    store_chosen(to_rows, ids, chosen);
    size = at + count_lanes(chosen);
  }

  // Keeps the entries for which keep(lowers, guesses) holds.
  template <class Keep>
  NEARKIN_INLINE void filter(Keep keep) {
    const size_t before = size;
    size = 0;
    for (size_t i = 0; i < before; i += kLanes) {
      const Floats lowers = load<Floats>(lower + i), guesses = load<Floats>(guess + i);
      const unsigned chosen = lane_bits(keep(lowers, guesses)) & first_lanes(before - i);
      append(chosen, lowers, guesses, load<Ints>(rows + i));
    }
  }

  NEARKIN_INLINE void drop_above(float limit) {
    filter([&](Floats lowers, Floats) { return lowers <= limit; });
  }

  // Merges the guesses from `first` on into the sorted ones, without a branch, and returns the
  // k-th.
  NEARKIN_INLINE float track(size_t first) {
    Floats sorted[kVectors];
    for (size_t v = 0; v < kVectors; ++v) sorted[v] = smallest[v];
    for (size_t i = first; i < size; ++i) {
      const Floats key = splat(guess[i]);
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

  // For larger k: a value that at least k guesses, and not many more, are within. It bisects the
  // floats' bit patterns, which sort as the values do.
  float select(size_t k) {
    store(guess + size, splat(guess[0]));
    Ints least = load<Ints>(guess), most = least;
    for (size_t i = kLanes; i < size; i += kLanes) {
      least = lesser(least, load<Ints>(guess + i));
      most = greater(most, load<Ints>(guess + i));
    }
    store(guess + size, splat(kInfinity));
    int32_t low = lane_least(least), high = lane_most(most);
    for (size_t within = size; within > k + k / 32 && low < high;) {
      const int32_t middle = low + (high - low) / 2;
      Ints counts = {};
      for (size_t i = 0; i < size; i += kLanes) counts -= load<Ints>(guess + i) <= middle;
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
