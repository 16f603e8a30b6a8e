#include "simd/metric/verify.hpp"

namespace nearkin {
namespace {

// A powered sum above this is farther than `distance` however the root rounds.
template <Form kForm>
NEARKIN_INLINE double rejection_sum(const Metric& metric, double distance) {
  constexpr double kOutward = 1 + 0x1p-40;  // far beyond the error of any root or power
  if (kForm == Form::squared || kForm == Form::chebyshev) return distance;
  double sum = distance;
  if (kForm == Form::euclidean) sum *= distance;
  if (kForm == Form::multiplied)
    sum = multiplied_power(distance + kSmallestDouble, static_cast<int>(2 * metric.p));
  return greater(sum * kOutward, metric.smallest_sum);
}

template <class T>
NEARKIN_INLINE bool same_point(const T* row, const double* query, size_t columns) {
  const auto gap = [&](size_t c, auto shape) __attribute__((always_inline)) {
    return magnitude(read(row + c, shape) - read(query + c, shape));
  };
  return canonical_sum(columns, gap, kGreater) == 0;
}

// Whether the filter is asked about each row before its distance is computed.
NEARKIN_INLINE bool filters_first(const Task& task, Candidates candidates) {
  return candidates.listing == Listing::unfiltered && is_selective(task.filter);
}

// Most rows are rejected by their distance, so this one is looked for only among the rest.
NEARKIN_INLINE RowId row_left_out(const Task& task, Candidates candidates, const Exact& exact) {
  return candidates.listing == Listing::unfiltered ? own_row(task.filter, exact.found.query)
                                                   : kNoRow;
}

template <Form kForm, Columns kColumns, class T>
NEARKIN_APART void verify_as(Task& task, const T* values, Candidates candidates, Exact& exact) {
  const Dataset& data = *task.data;
  const Metric metric = data.metric;
  const size_t columns = data.rows.columns;
  const double* const query = exact.point;
  const bool has_copies = candidates.list && candidates.listing != Listing::alone;
  const RowId* const next_copy = has_copies ? data.next_copy : nullptr;
  const bool filters = !next_copy && filters_first(task, candidates);
  const RowId own = row_left_out(task, candidates, exact);
  Neighbours& found = exact.found;

  // Listed rows are scattered, so they are fetched some cache lines ahead.
  const char* const bytes = reinterpret_cast<const char*>(values);
  const size_t stride = row_bytes(data.rows), fetched = lesser<size_t>(stride, 1024);
  const size_t ahead = fetched <= 64 ? 12 : fetched <= 256 ? 5 : 2;
  const auto fetch = [&](size_t i) { prefetch(bytes + candidates.list[i] * stride, fetched); };
  for (size_t i = candidates.fetched; candidates.list && i < lesser(ahead, candidates.count); ++i)
    fetch(i);

  double worst = found.worst.distance, rejection = rejection_sum<kForm>(metric, worst);
  for (size_t i = 0; i < candidates.count; ++i) {
    RowId id = candidates.list ? candidates.list[i] : static_cast<RowId>(candidates.first + i);
    if (candidates.list && i + ahead < candidates.count) fetch(i + ahead);
    if (filters && !allows(task.filter, found.query, id)) continue;
    const T* row = reinterpret_cast<const T*>(exact.row);
    if (sizeof(T) == sizeof(float) && row) {
      widen_to_floats(data.rows, id, exact.row);
    } else {
      row = values + id * columns;
    }

    double distance = __builtin_nan("");  // until a fast formula gives it
    if constexpr (kForm == Form::cosine) {
      const double square = canonical_dot(row, row, columns);
      if (square_in_range(square) && square_in_range(exact.square)) {
        const double ratio =
            canonical_dot(row, query, columns) / square_root(square * exact.square);
        distance = lesser(greater(1 - ratio, 0.0), 2.0);
      }
    } else if constexpr (kForm == Form::inner) {
      const double sum = canonical_dot(row, query, columns);
      if (magnitude(sum) < kInfinity) distance = 0 - sum;
    } else if constexpr (kForm != Form::general) {
      const double sum = powered_sum<kForm, kColumns>(metric, row, query, columns);
      const bool finite = sum < kInfinity;  // a zero weight on an overflowed power gives NaN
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
    if (distance != distance) distance = canonical_distance(metric, data.rows, id, query);

    if (!next_copy) {
      if (id != own) offer(found, {distance, id});
    } else {
      // Copies come in row order, so past the first k, or one that is turned down, none is wanted.
      for (size_t wanted = task.k ? task.k : SIZE_MAX; id != kNoRow && wanted > 0;
           id = next_copy[id]) {
        if (!allows(task.filter, found.query, id)) continue;
        if (!offer(found, {distance, id})) break;
        if (--wanted == 0 && ranks_before({distance, id}, found.worst))
          found.worst = {distance, id};
      }
    }
    if (found.worst.distance != worst) {
      rejection = rejection_sum<kForm>(metric, worst = found.worst.distance);
    }
  }
}

// The plain Euclidean or Manhattan distances of short rows, which would spend longer on their root
// and their offer than on their sum. Each row has a lane, and is offered without a branch. A row
// that ties with the worst is offered whatever its id, and drops out when the buffer is sorted.
template <Form kForm, class T>
NEARKIN_APART void verify_in_lanes(Task& task, const T* values, Candidates candidates,
                                   Exact& exact) {
  const Dataset& data = *task.data;
  const size_t columns = data.rows.columns, count = candidates.count, bytes = columns * sizeof(T);
  const double* const query = exact.point;
  const double smallest = data.metric.smallest_sum;
  const RowId* const list = candidates.list;
  const RowId own = row_left_out(task, candidates, exact);
  // Listed rows are scattered, so they are fetched ahead.
  const size_t ahead = bytes <= 128 ? 16 : 8;
  size_t fetched = !list ? count : candidates.fetched;
  Neighbours& found = exact.found;
  Neighbour* next = found.items + found.size;
  double worst = found.worst.distance;
  double rejection = rejection_sum<kForm>(data.metric, worst);
  for (size_t first = 0; first < count; first += kDoubleLanes) {
    for (; fetched < lesser(first + ahead, count); ++fetched) {
      prefetch(values + list[fetched] * columns, bytes);
    }
    if (!list && bytes >= 64) {  // It may lie past the end, which is harmless.
      prefetch(reinterpret_cast<const char*>(values) + (candidates.first + first) * bytes + 2048,
               kDoubleLanes * bytes);
    }
    RowId ids[kDoubleLanes];
    const T* rows[kDoubleLanes];
    const double* queries[kDoubleLanes];
    NEARKIN_UNROLL
    for (size_t lane = 0; lane < kDoubleLanes; ++lane) {
      const size_t i = lesser(first + lane, count - 1);
      ids[lane] = list ? list[i] : static_cast<RowId>(candidates.first + i);
      rows[lane] = values + ids[lane] * columns;
      queries[lane] = query;
    }
    const Doubles sums = sums_in_lanes<kForm>(rows, queries, columns);
    const Longs overflowed = sums == double{kInfinity};
    if (!list && !double_lane_bits((sums <= rejection) | overflowed)) continue;
    double distances[kDoubleLanes];
    store(distances, kForm == Form::euclidean ? square_root(sums) : sums);
    if (__builtin_expect(double_lane_bits((sums < smallest) | overflowed), 0)) {
      for (size_t lane = 0; lane < kDoubleLanes; ++lane) {
        if (sums[lane] >= smallest && !overflowed[lane]) continue;
        const bool same = same_point(rows[lane], query, columns);
        distances[lane] = same ? 0 : canonical_distance(data.metric, data.rows, ids[lane], query);
      }
    }
    if (next + kDoubleLanes >= found.items + found.capacity) {
      found.size = static_cast<size_t>(next - found.items);
      make_room(found);
      next = found.items + found.size;
      rejection = rejection_sum<kForm>(data.metric, worst = found.worst.distance);
    }
    NEARKIN_UNROLL
    for (size_t lane = 0; lane < kDoubleLanes; ++lane) {
      *next = {distances[lane], ids[lane]};
      next += (distances[lane] <= worst) & (first + lane < count) & (ids[lane] != own);
    }
  }
  found.size = static_cast<size_t>(next - found.items);
}

template <Form kForm, class T>
NEARKIN_INLINE void verify_weighted_or_not(Task& task, const T* values, Candidates candidates,
                                           Exact& exact) {
  constexpr size_t kLongestShortRow = 512;  // in bytes
  const Dataset& data = *task.data;
  if (data.metric.weights)
    return verify_as<kForm, Columns::weighted>(task, values, candidates, exact);
  if constexpr (kSpecialised && (kForm == Form::euclidean || kForm == Form::manhattan)) {
    if (data.rows.columns * sizeof(T) <= kLongestShortRow && !filters_first(task, candidates) &&
        !data.next_copy && !exact.row) {
      return verify_in_lanes<kForm>(task, values, candidates, exact);
    }
  }
  verify_as<kForm, Columns::plain>(task, values, candidates, exact);
}

// Only float64 rows have kernels, and other types take the definition.
template <class T>
NEARKIN_INLINE void verify_periodic(Task& task, const T* values, Candidates candidates,
                                    Exact& exact) {
  constexpr Columns kPeriodic = Columns::periodic;
  if constexpr (__is_same(T, double)) {
    switch (task.data->metric.form) {
      case Form::euclidean:
        return verify_as<Form::euclidean, kPeriodic>(task, values, candidates, exact);
      case Form::manhattan:
        return verify_as<Form::manhattan, kPeriodic>(task, values, candidates, exact);
      case Form::chebyshev:
        return verify_as<Form::chebyshev, kPeriodic>(task, values, candidates, exact);
      case Form::multiplied:
        return verify_as<Form::multiplied, kPeriodic>(task, values, candidates, exact);
      default:
        break;
    }
  }
  verify_as<Form::general, Columns::plain>(task, values, candidates, exact);
}

// Sorts a few neighbours without a branch, by counting for each how many rank before it.
constexpr size_t kMostCounted = 32;

NEARKIN_INLINE void sort_by_counting(Neighbour* items, size_t size) {
  constexpr size_t kGroup = 2 * kDoubleLanes;
  double distances[kMostCounted], rows[kMostCounted];
  int64_t places[kMostCounted];
  RowId ids[kMostCounted];
  for (size_t i = 0; i < size; ++i) {
    distances[i] = items[i].distance;
    ids[i] = items[i].row;
  }
  const size_t last_group = (size - 1) / kGroup * kGroup;
  for (size_t i = size; i < last_group + kGroup; ++i) distances[i] = 0;
  const auto count = [&](auto is_before) NEARKIN_IN_PLACE {
    for (size_t i = 0; i < size; i += kGroup) {
      Longs two[2] = {};
      for (size_t j = 0; j < size; ++j) {
        for (size_t v = 0; v < 2; ++v) two[v] -= is_before(j, i + v * kDoubleLanes);
      }
      for (size_t v = 0; v < 2; ++v) store(places + i + v * kDoubleLanes, two[v]);
    }
    uint64_t taken = 0;
    for (size_t i = 0; i < size; ++i) {
      items[places[i]] = {distances[i], ids[i]};
      taken |= uint64_t{1} << places[i];
    }
    return taken + 1 == uint64_t{1} << size;
  };
  if (count([&](size_t j, size_t i)
                NEARKIN_IN_PLACE { return distances[j] < load<Doubles>(distances + i); }))
    return;
  // Some tie.
  for (size_t i = 0; i < last_group + kGroup; ++i) rows[i] = ids[lesser(i, size - 1)];
  count([&](size_t j, size_t i) NEARKIN_IN_PLACE {
    const Doubles others = load<Doubles>(distances + i);
    return (distances[j] < others) |
           ((distances[j] == others) & (rows[j] < load<Doubles>(rows + i)));
  });
}

}  // namespace

Exact NEARKIN_LEVEL::make_exact(const Task& task) {
  const size_t capacity = task.k ? greater(2 * task.k, kMostCounted) : 256;
  const size_t columns = task.queries.columns;
  float* const row = is_widened(task.data->rows) ? take<float>(*task.arena, columns) : nullptr;
  return {take<double>(*task.arena, columns), 0, row, make_neighbours(task, capacity)};
}

NEARKIN_APART void NEARKIN_LEVEL::widen_to_floats(const Matrix& rows, size_t row,
                                                  float* __restrict point) {
  const size_t columns = rows.columns;
  if (rows.element == Element::int8) {
    const int8_t* const values = static_cast<const int8_t*>(rows.data) + row * columns;
    for (size_t c = 0; c < columns; ++c) point[c] = values[c];
  } else {
    const uint16_t* const values = static_cast<const uint16_t*>(rows.data) + row * columns;
    for (size_t c = 0; c < columns; ++c) point[c] = widen_half(values[c]);
  }
}

void NEARKIN_LEVEL::start_query(const Task& task, size_t query, Exact& exact) {
  widen_row(task.queries, query, exact.point);
  if (task.data->metric.periods) wrap_query(task.data->metric, exact.point, task.queries.columns);
  if (task.data->metric.form == Form::cosine) {
    exact.square = canonical_dot(exact.point, exact.point, task.queries.columns);
  }
  start(exact.found, query);
}

void NEARKIN_LEVEL::verify(Task& task, Candidates candidates, Exact& exact) {
  task.work.verified += candidates.count;
  with_kernel_type(task.data->rows, [&](auto* values) {
    if (task.data->metric.periods) return verify_periodic(task, values, candidates, exact);
    switch (task.data->metric.form) {
      case Form::euclidean:
        return verify_weighted_or_not<Form::euclidean>(task, values, candidates, exact);
      case Form::manhattan:
        return verify_weighted_or_not<Form::manhattan>(task, values, candidates, exact);
      case Form::squared:
        return verify_weighted_or_not<Form::squared>(task, values, candidates, exact);
      case Form::multiplied:
        return verify_weighted_or_not<Form::multiplied>(task, values, candidates, exact);
      case Form::cosine:
        return verify_as<Form::cosine, Columns::plain>(task, values, candidates, exact);
      case Form::inner:
        return verify_as<Form::inner, Columns::plain>(task, values, candidates, exact);
      case Form::chebyshev:
        if (task.data->metric.weights) break;
        return verify_as<Form::chebyshev, Columns::plain>(task, values, candidates, exact);
      case Form::general:
        break;
    }
    verify_as<Form::general, Columns::plain>(task, values, candidates, exact);
  });
}

void NEARKIN_LEVEL::settle(Neighbours& found) {
  const size_t k = found.task->k;
  if (k == 0 || found.size == 0) return;
  if (found.size > kMostCounted) {
    sort_by_rank(found.items, found.size);
  } else if (found.size > 1) {
    sort_by_counting(found.items, found.size);
  }
  if (found.size < k) return;
  found.size = k;
  found.worst = found.items[k - 1];
}

}  // namespace nearkin
