// What a filter says of the rows under each child of a tree's nodes.
//
// Rows of one group, or of one time, often lie together. Then a query would screen thousands that
// it may not have before it reached any others, and this lets it pass over their nodes instead.
#pragma once

#include "search/filter.hpp"
#include "support/services.hpp"
#include "tree/tree.hpp"

namespace nearkin {

struct NodeSummary {
  double earliest[kFanOut];  // of the values for `before`
  int64_t label[kFanOut];    // for `other`, of some row
  unsigned uniform;          // a bit for each child whose rows all have that label
  double all_begun;          // the latest of the children's earliest values
  const NodeSummary* below[kFanOut];
};

// It reads every row's values, and so is for large batches.
const NodeSummary* summarise(const Dataset& data, const Node& node, const Filter& filter,
                             Arena& arena);

// A bit for each child that holds no row which the query may have.
static inline unsigned refused_children(const NodeSummary& summary, const Filter& filter,
                                        size_t query) {
  unsigned refused = 0;
  for (size_t slot = 0; summary.uniform && slot < kFanOut; ++slot) {
    refused |= unsigned{summary.label[slot] == filter.other.queries[query]} << slot;
  }
  refused &= summary.uniform;
  if (!filter.before.rows || summary.all_begun < filter.before.queries[query]) return refused;
  for (size_t slot = 0; slot < kFanOut; ++slot) {
    refused |= unsigned{!(summary.earliest[slot] < filter.before.queries[query])} << slot;
  }
  return refused;
}

}  // namespace nearkin
