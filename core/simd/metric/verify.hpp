// The canonical distance in vectors: the same operations as metric.cpp, in the same order. A pair
// whose sum leaves the safe range is handed to the definition itself.
#pragma once

#include "simd/kernels.hpp"
#include "simd/vector.hpp"

namespace nearkin {

// One query's exact side.
struct Exact {
  double* point;
  double square;  // cosine: point . point
  float* row;     // room to widen one, if the rows are float16 or int8
  Neighbours found;
};

// Whether listed rows have yet to pass the filter; have passed it, though their copies may not; or
// come without their copies, and are wanted whatever the filter says.
enum class Listing { unfiltered, filtered, alone };

// The rows to verify: a list, or with no list the range that starts at `first`. A listed row brings
// its copies; a range holds them itself.
struct Candidates {
  const RowId* list;
  size_t first;
  size_t count;
  Listing listing = Listing::unfiltered;
  size_t fetched = 0;  // how many of them have been asked for already
};

inline namespace NEARKIN_LEVEL {
Exact make_exact(const Task& task);
void widen_to_floats(const Matrix& rows, size_t row, float* point);
void start_query(const Task& task, size_t query, Exact& exact);

// Gives each candidate its canonical distance, and offers it.
void verify(Task& task, Candidates candidates, Exact& exact);

// Puts the nearest k in order, drops the rest and tightens the bound.
void settle(Neighbours& found);
}  // namespace NEARKIN_LEVEL

namespace {

// Calls `use` with a pointer of the type in which the kernels read these rows.
template <class Use>
NEARKIN_INLINE void with_kernel_type(const Matrix& rows, Use use) {
  if (rows.element == Element::float64) return use(static_cast<const double*>(rows.data));
  if (rows.element == Element::uint8) return use(static_cast<const uint8_t*>(rows.data));
  use(static_cast<const float*>(rows.data));
}

// Reads one column, or a vector of them, as doubles.
template <class T>
NEARKIN_INLINE double read(const T* from, double) {
  return *from;
}
template <class T>
NEARKIN_INLINE Doubles read(const T* from, Doubles) {
  return load_doubles(from);
}

// Reads one column of as many rows as there are lanes.
template <class T>
NEARKIN_INLINE Doubles gather(const T* const (&rows)[kDoubleLanes], size_t column) {
  const auto at = [&](size_t lane) NEARKIN_IN_PLACE { return read(rows[lane] + column, 0.0); };
#if defined(NEARKIN_AVX2)
  return Doubles{at(0), at(1), at(2), at(3)};
#else
  return Doubles{at(0), at(1)};
#endif
}

// Asks for the first of some listed rows, which are to be verified soon, and returns how many.
NEARKIN_INLINE size_t fetch_listed(const Matrix& rows, const RowId* list, size_t count) {
  const size_t bytes = row_bytes(rows), most = bytes <= 128 ? 24 : bytes <= 512 ? 8 : 0;
  const char* const first = static_cast<const char*>(rows.data);
  for (size_t i = 0; i < lesser(count, most); ++i) prefetch(first + list[i] * bytes, bytes);
  return lesser(count, most);
}

constexpr auto kAdd = [](auto a, auto b) __attribute__((always_inline)) { return a + b; };
constexpr auto kGreater = [](auto a, auto b)
                              __attribute__((always_inline)) { return greater(a, b); };

// term(column, shape) gives a double or a vector of them, as the shape is.
template <class Term, class Combine>
NEARKIN_INLINE double canonical_sum(size_t columns, Term term, Combine combine) {
  constexpr size_t kVectors = kSumLanes / kDoubleLanes;
  static_assert(kVectors == 2 || kVectors == 4, "the fold below is written for these");
  const size_t grouped = columns - columns % kSumLanes;
  double sum = 0;
  if (grouped > 0) {
    Doubles lanes[kVectors] = {};
    for (size_t c = 0; c < grouped; c += kSumLanes) {
      NEARKIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        lanes[v] = combine(lanes[v], term(c + v * kDoubleLanes, Doubles{}));
      }
    }
    if constexpr (kVectors == 2) {
      const Doubles four = combine(lanes[0], lanes[1]);
      sum = combine(combine(four[0], four[kDoubleLanes / 2]),
                    combine(four[1], four[kDoubleLanes - 1]));
    } else {
      const Doubles two =
          combine(combine(lanes[0], lanes[kVectors / 2]), combine(lanes[1], lanes[kVectors - 1]));
      sum = combine(two[0], two[1]);
    }
  }
  for (size_t c = grouped; c < columns; ++c) sum = combine(sum, term(c, 0.0));
  return sum;
}

template <class A, class B>
NEARKIN_INLINE double canonical_dot(const A* a, const B* b, size_t columns) {
  const auto product = [&](size_t c, auto shape) __attribute__((always_inline)) {
    return read(a + c, shape) * read(b + c, shape);
  };
  return canonical_sum(columns, product, kAdd);
}

NEARKIN_INLINE bool square_in_range(double square) {
  return square >= kSmallestSquare && square <= kLargestSquare;
}

// base^(halves / 2), by squaring.
template <class V>
NEARKIN_INLINE V multiplied_power(V base, int halves) {
  V result = halves % 2 ? square_root(base) : 1 - V{};
  for (int whole = halves / 2; whole > 0; whole /= 2, base *= base) {
    if (whole % 2) result *= base;
  }
  return result;
}

// What a metric does to each column besides the power.
enum class Columns { plain, weighted, periodic };

template <Form kForm, Columns kColumns, class T>
NEARKIN_INLINE double powered_sum(const Metric& metric, const T* row, const double* query,
                                  size_t columns) {
  const int halves = kForm == Form::multiplied ? static_cast<int>(2 * metric.p) : 0;
  const auto term = [&](size_t c, auto shape) __attribute__((always_inline)) {
    auto value = read(row + c, shape) - read(query + c, shape);
    if constexpr (kColumns == Columns::periodic) {
      value = lesser(read(metric.periods + c, shape) - magnitude(value), magnitude(value));
    }
    if constexpr (kForm == Form::euclidean || kForm == Form::squared) {
      value *= value;
    } else {
      value = magnitude(value);
      if constexpr (kForm == Form::multiplied) value = multiplied_power(value, halves);
    }
    if constexpr (kColumns == Columns::weighted) value *= read(metric.weights + c, shape);
    return value;
  };
  if constexpr (kForm == Form::chebyshev) return canonical_sum(columns, term, kGreater);
  return canonical_sum(columns, term, kAdd);
}

// The canonical sums of as many pairs as there are lanes.
template <Form kForm, class T, class Q>
NEARKIN_INLINE Doubles sums_in_lanes(const T* const (&rows)[kDoubleLanes],
                                     const Q* const (&queries)[kDoubleLanes], size_t columns) {
  constexpr size_t kVectors = kSumLanes / kDoubleLanes;
  const auto power = [](Doubles gaps) NEARKIN_IN_PLACE {
    return kForm == Form::euclidean ? gaps * gaps : magnitude(gaps);
  };
  const size_t grouped = columns - columns % kSumLanes;
  Doubles sums = {};
  if (grouped > 0) {
    Doubles parts[kDoubleLanes][kVectors];
    const auto for_parts = [&](size_t first, auto use) NEARKIN_IN_PLACE {
      NEARKIN_UNROLL
      for (size_t i = 0; i < kSumLanes; ++i) {
        const size_t lane = i % kDoubleLanes, v = i / kDoubleLanes, c = first + v * kDoubleLanes;
        use(parts[lane][v], power(load_doubles(rows[lane] + c) - load_doubles(queries[lane] + c)));
      }
    };
    for_parts(0, [](Doubles& part, Doubles terms) NEARKIN_IN_PLACE { part = terms; });
    for (size_t c = kSumLanes; c < grouped; c += kSumLanes) {
      for_parts(c, [](Doubles& part, Doubles terms) NEARKIN_IN_PLACE { part += terms; });
    }
#if defined(NEARKIN_AVX2)
    const auto halves = [&](size_t lane) NEARKIN_IN_PLACE {
      const Doubles a = parts[lane][0] + parts[lane][1],
                    b = parts[lane + 2][0] + parts[lane + 2][1];
      return __builtin_shufflevector(a, b, 0, 1, 4, 5) + __builtin_shufflevector(a, b, 2, 3, 6, 7);
    };
    const Doubles a = halves(0), b = halves(1);
    sums = __builtin_shufflevector(a, b, 0, 4, 2, 6) + __builtin_shufflevector(a, b, 1, 5, 3, 7);
#else
    const auto halves = [&](size_t lane) NEARKIN_IN_PLACE {
      return (parts[lane][0] + parts[lane][2]) + (parts[lane][1] + parts[lane][3]);
    };
    const Doubles a = halves(0), b = halves(1);
    sums = __builtin_shufflevector(a, b, 0, 2) + __builtin_shufflevector(a, b, 1, 3);
#endif
  }
  for (size_t c = grouped; c < columns; ++c) sums += power(gather(rows, c) - gather(queries, c));
  return sums;
}

}  // namespace
}  // namespace nearkin
