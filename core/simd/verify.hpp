// The canonical distance in vectors: the same operations as metric.cpp, in the same order. A pair
// whose sum leaves the safe range is handed to the definition itself.
#pragma once

#include "../kernels.hpp"
#include "vector.hpp"

namespace nearkin {
namespace {

// One query's exact side.
struct Exact {
  double* point;
  double square;  // cosine: point . point
  Collector found;
};

// Reads one column, or a vector of them, as doubles.
template <class T>
NEARKIN_INLINE double read(const T* from, double) {
  return *from;
}
template <class T>
NEARKIN_INLINE Doubles read(const T* from, Doubles) {
  return load_doubles(from);
}

constexpr auto kAdd = [](auto a, auto b) __attribute__((always_inline)) { return a + b; };
constexpr auto kGreater = [](auto a, auto b)
                              __attribute__((always_inline)) { return greater(a, b); };

// term(column, shape) gives a double or a vector of them, as the shape is.
template <class Term, class Combine>
NEARKIN_INLINE double canonical_sum(size_t columns, Term term, Combine combine) {
  constexpr size_t kVectors = kSumLanes / kDoubleLanes;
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

// A powered sum above this is farther than `distance` however the root rounds.
template <Form kForm>
NEARKIN_INLINE double rejection_sum(const Metric& metric, double distance) {
  constexpr double kOutward = 1 + 0x1p-40;
  if (kForm == Form::squared || kForm == Form::chebyshev) return distance;
  double sum = distance;
  if (kForm == Form::euclidean) sum *= distance;
  if (kForm == Form::multiplied) sum = __builtin_pow(distance + 0x1p-1022, metric.p);
  return greater(sum * kOutward, metric.smallest_sum);
}

template <Form kForm, bool kWeighted, class T>
NEARKIN_INLINE double powered_sum(const Metric& metric, const T* row, const double* query,
                                  size_t columns) {
  const int halves = kForm == Form::multiplied ? static_cast<int>(2 * metric.p) : 0;
  const auto term = [&](size_t c, auto shape) __attribute__((always_inline)) {
    auto value = read(row + c, shape) - read(query + c, shape);
    if constexpr (kForm == Form::euclidean || kForm == Form::squared) {
      value *= value;
    } else {
      value = magnitude(value);
      if constexpr (kForm == Form::multiplied) value = multiplied_power(value, halves);
    }
    if constexpr (kWeighted) value *= read(metric.weights + c, shape);
    return value;
  };
  if constexpr (kForm == Form::chebyshev) return canonical_sum(columns, term, kGreater);
  return canonical_sum(columns, term, kAdd);
}

template <class T>
NEARKIN_INLINE bool same_point(const T* row, const double* query, size_t columns) {
  const auto gap = [&](size_t c, auto shape) __attribute__((always_inline)) {
    return magnitude(read(row + c, shape) - read(query + c, shape));
  };
  return canonical_sum(columns, gap, kGreater) == 0;
}

// The rows to verify: a list, or with no list the range that starts at `first`. A listed row brings
// its copies; a range holds them itself.
struct Candidates {
  const RowId* list;
  size_t first;
  size_t count;
  bool fetched = false;  // the first few have been asked for already
};

template <Form kForm, bool kWeighted, class T>
NEARKIN_APART void verify_as(const Job& job, const T* values, Candidates candidates, Exact& exact) {
  const Dataset& data = *job.data;
  const Metric metric = data.metric;
  const size_t columns = data.rows.columns;
  const double* const query = exact.point;
  const uint8_t* const allowed = job.allowed;
  const RowId* const next_copy = candidates.list ? data.next_copy : nullptr;
  Collector& found = exact.found;

  // Listed rows are scattered, so they are fetched some cache lines ahead.
  const size_t fetched = lesser<size_t>(columns * sizeof(T), 1024);
  const size_t ahead = fetched <= 64 ? 12 : fetched <= 256 ? 5 : 2;
  const auto fetch = [&](size_t i) { prefetch(values + candidates.list[i] * columns, fetched); };
  for (size_t i = 1; candidates.list && !candidates.fetched && i < lesser(ahead, candidates.count);
       ++i)
    fetch(i);

  double worst = found.worst.distance, rejection = rejection_sum<kForm>(metric, worst);
  for (size_t i = 0; i < candidates.count; ++i) {
    RowId id = candidates.list ? candidates.list[i] : static_cast<RowId>(candidates.first + i);
    if (candidates.list && i + ahead < candidates.count) fetch(i + ahead);
    if (allowed && !next_copy && !allowed[id]) continue;
    const T* const row = values + id * columns;

    double distance = -1;
    if constexpr (kForm == Form::cosine) {
      const double square = canonical_dot(row, row, columns);
      if (square_in_range(square) && square_in_range(exact.square)) {
        const double ratio =
            canonical_dot(row, query, columns) / square_root(square * exact.square);
        distance = lesser(greater(1 - ratio, 0.0), 2.0);
      }
    } else if constexpr (kForm != Form::general) {
      const double sum = powered_sum<kForm, kWeighted>(metric, row, query, columns);
      const bool finite = sum < __builtin_inf();  // a zero weight on an overflowed power gives NaN
      if (sum > rejection && finite) continue;
      if (kForm == Form::chebyshev || (kForm == Form::squared && finite)) {
        distance = sum;
      } else if (sum >= metric.smallest_sum && finite) {
        distance = kForm == Form::euclidean   ? square_root(sum)
                   : kForm == Form::manhattan ? sum
                                              : canonical_root(metric, sum);
      } else if (same_point(row, query, columns)) {
        distance = 0;
      }
    }
    if (distance < 0) distance = canonical_distance(metric, data.rows, id, query);

    if (!next_copy) {
      offer(found, {distance, id});
    } else {
      // Copies come in row order, so past the first k, or one that is turned down, none is wanted.
      for (size_t wanted = found.k; id != kNoRow && wanted > 0; id = next_copy[id]) {
        if (allowed && !allowed[id]) continue;
        if (!offer(found, {distance, id})) break;
        --wanted;
      }
    }
    if (found.worst.distance != worst) {
      rejection = rejection_sum<kForm>(metric, worst = found.worst.distance);
    }
  }
}

template <Form kForm, class T>
NEARKIN_INLINE void verify_weighted_or_not(const Job& job, const T* values, Candidates candidates,
                                           Exact& exact) {
  if (job.data->metric.weights) return verify_as<kForm, true>(job, values, candidates, exact);
  verify_as<kForm, false>(job, values, candidates, exact);
}

// Gives each candidate its canonical distance and offers it to the collector.
NEARKIN_APART void verify(const Job& job, Candidates candidates, Exact& exact, Work& work) {
  work.verified += candidates.count;
  with_values(job.data->rows, [&](auto* values) {
    switch (job.data->metric.form) {
      case Form::euclidean:
        return verify_weighted_or_not<Form::euclidean>(job, values, candidates, exact);
      case Form::manhattan:
        return verify_weighted_or_not<Form::manhattan>(job, values, candidates, exact);
      case Form::squared:
        return verify_weighted_or_not<Form::squared>(job, values, candidates, exact);
      case Form::multiplied:
        return verify_weighted_or_not<Form::multiplied>(job, values, candidates, exact);
      case Form::cosine:
        return verify_as<Form::cosine, false>(job, values, candidates, exact);
      case Form::chebyshev:
        if (job.data->metric.weights) break;
        return verify_as<Form::chebyshev, false>(job, values, candidates, exact);
      case Form::general:
        break;
    }
    verify_as<Form::general, false>(job, values, candidates, exact);
  });
}

// Sorts a few neighbours without a branch, by counting for each how many rank before it.
constexpr size_t kMostCounted = 32;

NEARKIN_INLINE void sort_by_counting(Neighbour* items, size_t size) {
  double distances[kMostCounted], rows[kMostCounted];
  int64_t places[kMostCounted];
  for (size_t i = 0; i < round_up(size, kDoubleLanes); ++i) {
    const Neighbour& item = items[lesser(i, size - 1)];
    distances[i] = item.distance;
    rows[i] = item.row;
  }
  for (size_t i = 0; i < size; i += kDoubleLanes) {
    const Doubles distance = load<Doubles>(distances + i), row = load<Doubles>(rows + i);
    Longs place = {};
    for (size_t j = 0; j < size; ++j) {
      place -= (distances[j] < distance) | ((distances[j] == distance) & (rows[j] < row));
    }
    store(places + i, place);
  }
  for (size_t i = 0; i < size; ++i) items[places[i]] = {distances[i], static_cast<RowId>(rows[i])};
}

// Puts the nearest k in order, drops the rest and tightens the bound.
NEARKIN_APART void settle(Collector& found) {
  if (found.goal != Goal::nearest || found.size == 0) return;
  if (found.size > kMostCounted) {
    sort_by_rank(found.items, found.size);
  } else if (found.size > 1) {
    sort_by_counting(found.items, found.size);
  }
  if (found.size < found.k) return;
  found.size = found.k;
  found.worst = found.items[found.k - 1];
}

Exact make_exact(const Job& job, Arena& arena) {
  const bool nearest = job.goal == Goal::nearest;
  const size_t capacity = nearest ? greater(2 * job.k, kMostCounted) : 256;
  return {take<double>(arena, job.queries.columns),
          0,
          {job.goal,
           nearest ? job.k : SIZE_MAX,
           {},
           take<Neighbour>(arena, capacity),
           0,
           capacity,
           0,
           &arena}};
}

NEARKIN_INLINE void start_query(const Job& job, size_t query, Exact& exact) {
  widen_row(job.queries, query, exact.point);
  if (job.data->metric.form == Form::cosine) {
    exact.square = canonical_dot(exact.point, exact.point, job.queries.columns);
  }
  exact.found.worst = {job.goal == Goal::nearest ? __builtin_inf() : job.radii[query], kNoRow};
  exact.found.size = exact.found.counted = 0;
}

// Verifies every row: the quickest way for a few queries, since nothing is built.
void search_directly(const Job& job, Task& task) {
  Exact* const exacts = take<Exact>(*task.arena, task.query_count);
  for (size_t q = 0; q < task.query_count; ++q) {
    exacts[q] = make_exact(job, *task.arena);
    start_query(job, task.queries[q], exacts[q]);
  }
  const size_t block = 1 + (size_t{128} << 10) / row_bytes(job.data->rows);
  for (size_t first = task.begin; first < task.end; first += block) {
    if (first > task.begin) check_in(*job.team);
    const Candidates rows = {nullptr, first, lesser(block, task.end - first)};
    for (size_t q = 0; q < task.query_count; ++q) verify(job, rows, exacts[q], task.work);
  }
  for (size_t q = 0; q < task.query_count; ++q) {
    settle(exacts[q].found);
    deliver(*job.results, task.queries[q], exacts[q].found);
  }
}

}  // namespace
}  // namespace nearkin
