// Learning a distance: a linear map from a row's terms to a point, fitted by gradient descent.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace nearkin {

constexpr size_t kLearnedAxes = 32;

// The terms of some rows that are not zero. Those of row r lie from starts[r] to starts[r + 1].
struct Terms {
  const int64_t* starts;
  const int32_t* indices;
  const float* values;
};

// Some rows, of which the first `queries` are each predicted from the candidates: the rows from
// `first_candidate` on that are in another group or, if the groups are `periods`, an earlier one.
// A candidate's weight is exp(-distance).
struct Batch {
  Terms terms;
  const float* targets;  // of every row: class codes, or amounts
  const int32_t* groups;
  bool classes;
  bool periods;
  const int64_t* rows;
  size_t count;
  size_t queries;
  size_t first_candidate;
  float dropout;  // the share of the terms that is left out, chosen by the seed
  uint32_t seed;
};

// How many floats of scratch space the loss of a batch needs.
constexpr size_t scratch_floats(size_t count, size_t queries) {
  return (count + 16) * (queries + 4 * kLearnedAxes + 8);
}

// Points for neighbourhood components analysis, where each is predicted from all the others. They
// are padded to whole panels with points of infinite norm.
struct LabelledPoints {
  const double* norms;  // squared
  const double* classes;
  size_t width;
};

// Adam's state. Each array has kLearnedAxes values per term.
struct Optimiser {
  float* map;
  float* first_moment;
  float* second_moment;
  float* average;  // of the recent maps
  size_t terms;
};

}  // namespace nearkin
