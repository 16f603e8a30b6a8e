// One query's search, whatever the traversal: screen, shortlist, verify.
//
// A traversal rejects whatever lies above `limit` and appends the rest. While looking for the
// nearest k, the limit follows the k-th smallest guess, so that nearly all verifying waits until
// the end, when few rows are left. That is a wager, and `finish` settles it: unless the limit is
// still at or above the proven limit of the k-th verified distance, the query is run again, with
// that distance as a fixed radius. So no answer ever rests on a guess.
#pragma once

#include "shortlist.hpp"
#include "verify.hpp"

namespace nearkin {
namespace {

// A Gauge has limit(distance), which is proven, and expected_limit(guess), which is not. One whose
// screen makes guesses of its own also has refine(rows, count, limit, work), a second look that
// keeps fewer rows.
template <class Gauge, bool kGuesses>
struct Search {
  const Job* job;
  Work* work;
  Gauge gauge;
  Exact exact;
  Shortlist<kGuesses> list;
  float limit;
  float kth_guess;
  size_t seen;         // entries that update() has dealt with
  size_t next_select;  // the size at which a large k is selected again
  bool wagering;

  void allocate(const Job& for_job, Task& task, size_t entries) {
    job = &for_job;
    work = &task.work;
    exact = make_exact(for_job, *task.arena);
    list.allocate(*task.arena, entries + (job->goal == Goal::nearest ? 3 * job->k : 0));
  }

  NEARKIN_INLINE void start(size_t query) {
    start_query(*job, query, exact);
    wagering = job->goal == Goal::nearest;
  }

  // After a lost wager. The k-th distance found is a true bound, and is kept.
  void start_again() {
    exact.found.size = 0;
    wagering = false;
  }

  // Begins a traversal, once the gauge is aimed. The shortlist is empty.
  NEARKIN_INLINE void begin() {
    limit = gauge.limit(exact.found.worst.distance);
    kth_guess = kInfinity;
    seen = 0;
    next_select = job->k;
    list.forget_guesses(job->k);
  }

  // Narrows the limit by a guess that at least k rows are within.
  NEARKIN_INLINE void follow(float guess) {
    kth_guess = guess;
    limit = lesser(limit, gauge.expected_limit(guess));
  }

  // Takes in what was appended.
  NEARKIN_INLINE void update() {
    if (job->allowed) drop_masked();
    work->listed += list.size - seen;
    if (wagering) {
      if (job->k <= kMostTracked) {
        if (const float kth = list.track(seen); kth < kth_guess) follow(kth);
      } else if (list.size >= next_select) {
        select();
      }
    }
    if (list.size > list.capacity) relieve();
    seen = list.size;
  }

  // Drops what the last limit rejects, and starts fetching the rest.
  NEARKIN_INLINE void prepare_to_finish() {
    if (wagering && job->k > kMostTracked && list.size >= job->k) follow(list.select(job->k));
    list.drop_above(limit);
    const Matrix rows = job->data->rows;
    const size_t bytes = row_bytes(rows);
    for (size_t i = 0; !kGuesses && i < lesser<size_t>(list.size, 16); ++i) {
      prefetch(static_cast<const char*>(rows.data) + list.rows[i] * bytes,
               lesser<size_t>(bytes, 128));
    }
  }

  // Ends a traversal, and returns whether all that it rejected is proven too far.
  NEARKIN_INLINE bool finish() {
    flush();
    return !wagering || gauge.limit(exact.found.worst.distance) <= limit;
  }

 private:
  NEARKIN_INLINE void tighten() { limit = lesser(limit, gauge.limit(exact.found.worst.distance)); }

  // Verifies all that is listed.
  NEARKIN_INLINE void flush() {
    if constexpr (kGuesses) {
      verify_likeliest();
      list.size = gauge.refine(list.rows, list.size, limit, *work);
    }
    if (list.size > 0) {
      verify(*job, {list.rows, 0, list.size, !kGuesses}, exact, *work);
      settle(exact.found);
      tighten();
    }
    list.size = seen = 0;
    next_select = job->k;
  }

  NEARKIN_APART void select() {
    follow(list.select(job->k));
    list.drop_above(limit);
    next_select = list.size + greater<size_t>(list.size / 3, 16);
  }

  // Verifies the rows with the smallest guesses, whose true distances then reject most of the rest.
  void verify_likeliest() {
    if (kth_guess == kInfinity || list.size <= job->k + job->k / 2 + 4) return;
    RowId likeliest[kMostAppended + kLanes];
    size_t count = 0;
    for (size_t i = 0; i < list.size; i += kLanes) {
      const Ints likely = load<Floats>(list.guess + i) <= kth_guess;
      const unsigned chosen = lane_bits(likely) & first_lanes(list.size - i);
      store_chosen(likeliest + count, load<Ints>(list.rows + i), chosen);
      count += count_lanes(chosen);
      if (count < kMostAppended && i + kLanes < list.size) continue;
      verify(*job, {likeliest, 0, count}, exact, *work);
      count = 0;
    }
    settle(exact.found);
    tighten();
    list.filter([&](Floats lower, Floats guess) { return (lower <= limit) & (guess > kth_guess); });
  }

  NEARKIN_APART void relieve() {
    list.drop_above(limit);
    if (kGuesses && list.size > list.capacity / 2) verify_likeliest();
    if (list.size > list.capacity / 2) flush();
  }

  // A masked row's guess must not count. A row stays if any copy of it is allowed.
  NEARKIN_APART void drop_masked() {
    const RowId* const next_copy = job->data->next_copy;
    size_t kept = seen;
    for (size_t i = seen; i < list.size; ++i) {
      RowId copy = list.rows[i];
      while (copy != kNoRow && !job->allowed[copy]) copy = next_copy ? next_copy[copy] : kNoRow;
      list.lower[kept] = list.lower[i];
      list.guess[kept] = list.guess[i];
      list.rows[kept] = list.rows[i];
      kept += copy != kNoRow;
    }
    list.size = kept;
  }
};

}  // namespace
}  // namespace nearkin
