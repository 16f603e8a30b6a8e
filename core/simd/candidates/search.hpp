// One query's search, whatever the traversal: screen, shortlist, verify.
//
// A traversal rejects whatever lies above `limit` and appends the rest. While looking for the
// nearest k, the limit is a speculative threshold: it follows the k-th smallest estimate, so that
// nearly all verifying waits until the end, when few rows are left. `finish` checks it: unless the
// limit is still at or above the proven limit of the k-th verified distance, the query is run
// again, with that distance as a fixed radius. So no answer ever rests on an estimate.
#pragma once

#include "simd/candidates/shortlist.hpp"
#include "simd/metric/verify.hpp"

namespace nearkin {
namespace {

// Reduced turns distances into the reduced distances that a screen computes. It has
// limit(distance), which is proven, and expected_limit(estimate), which is not. One whose reduced
// distances may be negative has kSigned.
template <class Reduced, bool kEstimates>
struct Search {
  Task* task;
  Reduced reduced;
  Exact exact;
  Shortlist<kEstimates, requires { Reduced::kSigned; }> list;
  float limit;
  float inner_limit;  // rows that are listed within it need no verifying; below 0 for none
  float kth_estimate;
  size_t seen;         // entries that update() has dealt with
  size_t fetched;      // entries whose rows have been asked for
  size_t next_select;  // the size at which a large k is selected again
  bool speculating;
  bool filters;  // false if the traversal appends only rows that the filter allows

  void allocate(Task& for_task, size_t entries) {
    task = &for_task;
    exact = make_exact(for_task);
    inner_limit = -1;
    filters = is_selective(task->filter) || task->filter.own;
    list.allocate(*task->arena, entries + 3 * task->k);
  }

  NEARKIN_INLINE void start(size_t query) {
    start_query(*task, query, exact);
    speculating = task->k > 0;
  }

  // After a speculative threshold proved too tight. The k-th distance found stays as a bound.
  void start_again() {
    exact.found.size = 0;
    speculating = false;
  }

  // Begins a traversal, once `reduced` is prepared. The shortlist is empty.
  NEARKIN_INLINE void begin() {
    limit = reduced.limit(exact.found.worst.distance);
    kth_estimate = kInfinity;
    seen = fetched = 0;
    next_select = task->k;
    list.forget_estimates(task->k);
  }

  // Narrows the limit by an estimate that at least k rows are within.
  NEARKIN_INLINE void follow(float estimate) {
    kth_estimate = estimate;
    limit = lesser(limit, reduced.expected_limit(estimate));
  }

  // Narrows it by the k-th of the least estimates in each lane, if the lanes are enough. They fill
  // pairs of vectors, and NaN stands for none.
  NEARKIN_INLINE void follow_least(const float* estimates, size_t count) {
    const auto k = static_cast<int32_t>(lesser(task->k, 2 * kLanes));
    if (k > int32_t{kLanes + kLanes / 2}) return;
    Floats least[2] = {splat(kInfinity), splat(kInfinity)};
    for (size_t i = 0; i < count; i += 2 * kLanes) {
      for (size_t v = 0; v < 2; ++v)
        least[v] = lesser_unless_nan(load<Floats>(estimates + i + v * kLanes), least[v]);
    }
    const Floats both[] = {lesser(least[0], least[1])};
    const float kth = k == 1                    ? lane_least(both[0])
                      : k < int32_t{kLanes} - 1 ? kth_lane(both, k)
                                                : kth_lane(least, k);
    if (kth < kth_estimate) follow(kth);
  }

  // Takes in what was appended.
  NEARKIN_INLINE void update() {
    task->work.listed += list.size - seen;
    if (filters) drop_disallowed();
    if (speculating) {
      if (task->k <= kMostTracked) {
        if (const float kth = list.track(seen); kth < kth_estimate) follow(kth);
      } else if (list.size >= next_select) {
        select();
      }
    }
    if (list.size > list.capacity) relieve();
    seen = list.size;
  }

  // Drops what the last limit rejects, and starts fetching the rest.
  NEARKIN_APART void prepare_to_finish() {
    if (speculating && task->k > kMostTracked && list.size >= task->k) follow(list.select(task->k));
    if (task->k > 0) list.drop_above(limit);  // A radius's limit never falls.
    offer_proven();
    fetched = fetch_listed(task->data->rows, list.rows, kEstimates ? 0 : list.size);
  }

  // Ends a traversal, and returns whether all that it rejected is proven too far.
  NEARKIN_APART bool finish() {
    flush();
    return !speculating || reduced.limit(exact.found.worst.distance) <= limit;
  }

 private:
  NEARKIN_INLINE void tighten() {
    limit = lesser(limit, reduced.limit(exact.found.worst.distance));
  }

  // For a collector that needs no distances: offers the rows that are proven within the radius.
  NEARKIN_INLINE void offer_proven() {
    if constexpr (!kEstimates) {
      if (inner_limit < 0) return;
      const RowId* const next_copy = task->data->next_copy;
      // Usually all of them are, and all fit.
      if (!next_copy && exact.found.size + list.size < exact.found.capacity) {
        Neighbour* next = exact.found.items + exact.found.size;
        bool all = true;
        for (size_t i = 0; i < list.size; ++i) {
          all &= list.lower[i] <= inner_limit;
          next[i] = {0, list.rows[i]};
        }
        if (all) {
          exact.found.size += list.size;
          list.size = 0;
          return;
        }
      }
      size_t kept = 0;
      for (size_t i = 0; i < list.size; ++i) {
        if (list.lower[i] > inner_limit) {
          list.lower[kept] = list.lower[i];
          list.rows[kept++] = list.rows[i];
          continue;
        }
        RowId row = list.rows[i];
        do {
          if (allows(exact.found, row)) offer(exact.found, {0, row});
        } while (next_copy && (row = next_copy[row]) != kNoRow);
      }
      list.size = kept;
    }
  }

  // Verifies all that is listed.
  NEARKIN_INLINE void flush() {
    if constexpr (kEstimates) verify_likeliest();
    if (list.size > 0) {
      verify(*task, {list.rows, 0, list.size, Listing::filtered, fetched}, exact);
      settle(exact.found);
      tighten();
    }
    list.size = seen = fetched = 0;
    next_select = task->k;
  }

  NEARKIN_APART void select() {
    follow(list.select(task->k));
    list.drop_above(limit);
    next_select = list.size + greater<size_t>(list.size / 3, 16);
  }

  // Verifies the rows with the smallest estimates, whose distances then reject most of the rest.
  void verify_likeliest() {
    if (kth_estimate == kInfinity || list.size <= task->k + task->k / 2 + 4) return;
    RowId likeliest[kMostAppended + kLanes];
    size_t count = 0;
    for (size_t i = 0; i < list.size; i += kLanes) {
      const Ints likely = load<Floats>(list.estimate + i) <= kth_estimate;
      const unsigned chosen = lane_bits(likely) & first_lanes(list.size - i);
      store_chosen(likeliest + count, load<Ints>(list.rows + i), chosen);
      count += count_lanes(chosen);
      if (count < kMostAppended && i + kLanes < list.size) continue;
      verify(*task, {likeliest, 0, count, Listing::filtered}, exact);
      count = 0;
    }
    settle(exact.found);
    tighten();
    list.filter([&](Floats lower, Floats estimate) {
      return (lower <= limit) & (estimate > kth_estimate);
    });
  }

  NEARKIN_APART void relieve() {
    list.drop_above(limit);
    offer_proven();
    if (kEstimates && list.size > list.capacity / 2) verify_likeliest();
    if (list.size > list.capacity / 2) flush();
  }

  // The estimate of a row that the filter refuses must not count. A row stays if any copy of it is
  // allowed.
  NEARKIN_APART void drop_disallowed() {
    const RowId* const next_copy = task->data->next_copy;
    const Filter filter = task->filter;
    const size_t query = exact.found.query;
    size_t kept = seen;
    for (size_t i = seen; i < list.size; ++i) {
      RowId copy = list.rows[i];
      bool allowed = allows(filter, query, copy);
      if (next_copy) {
        while (!allowed && (copy = next_copy[copy]) != kNoRow)
          allowed = allows(filter, query, copy);
      }
      list.lower[kept] = list.lower[i];
      list.estimate[kept] = list.estimate[i];
      list.rows[kept] = list.rows[i];
      kept += allowed;
    }
    list.size = kept;
  }
};

}  // namespace
}  // namespace nearkin
