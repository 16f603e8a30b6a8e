// Which rows each query may have.
#pragma once

#include "support/matrix.hpp"

namespace nearkin {

// A value for each row and one for each query. Both are null if the condition isn't asked.
template <class T>
struct Condition {
  const T* rows;
  const T* queries;
};

struct Filter {
  const uint8_t* mask;  // one per row, for every query alike; or null
  Condition<int64_t> same, other;
  Condition<double> before;
  // For each query a row that it may not have, or -1; or null. This is `other` with each row's
  // position as its label, which engines test without reading a label.
  const int64_t* own;
};

static inline bool has_conditions(const Filter& filter) {
  return filter.same.rows || filter.other.rows || filter.before.rows;
}

// Whether a query may be refused more rows than its own.
static inline bool is_selective(const Filter& filter) {
  return filter.mask || has_conditions(filter);
}

static inline bool is_unmasked(const Filter& filter, size_t row) {
  return !filter.mask || filter.mask[row];
}

// Or kNoRow.
static inline RowId own_row(const Filter& filter, size_t query) {
  return filter.own ? static_cast<RowId>(filter.own[query]) : kNoRow;
}

// No branch depends on the row, since it would be mispredicted.
static inline __attribute__((always_inline)) bool allows(const Filter& filter, size_t query,
                                                         size_t row) {
  bool allowed = row != own_row(filter, query);
  if (filter.mask) allowed &= filter.mask[row] != 0;
  if (filter.same.rows) allowed &= filter.same.rows[row] == filter.same.queries[query];
  if (filter.other.rows) allowed &= filter.other.rows[row] != filter.other.queries[query];
  if (filter.before.rows) allowed &= filter.before.rows[row] < filter.before.queries[query];
  return allowed;
}

}  // namespace nearkin
