#include "tree/summary.hpp"

#include <algorithm>

#include "support/arena.hpp"

namespace nearkin {
namespace {

// The summary of one child, as its rows or its own children are taken in.
struct ChildSummary {
  double earliest = kInfinity;
  int64_t label = 0;
  bool is_empty = true, is_uniform = true;

  void take_in(double time, int64_t other_label, bool uniform) {
    earliest = std::min(earliest, time);  // A NaN, which no query may have, changes nothing.
    is_uniform &= uniform & (is_empty | (label == other_label));
    label = other_label;
    is_empty = false;
  }
};

}  // namespace

const NodeSummary* summarise(const Dataset& data, const Node& node, const Filter& filter,
                             Arena& arena) {
  const double* const times = filter.before.rows;
  const int64_t* const labels = filter.other.rows;
  NodeSummary& summary = *take<NodeSummary>(arena, 1) = {};
  summary.all_begun = -kInfinity;
  for (size_t slot = 0; slot < kFanOut; ++slot) {
    if (node.size[slot] == 0) continue;
    ChildSummary child;
    if (node.kind[slot] == Child::leaf) {
      const RowId* const rows = leaf_rows(node, slot, data.rows.columns);
      for (size_t i = 0; i < node.size[slot]; ++i) {
        for (RowId row = rows[i]; row != kNoRow;
             row = data.next_copy ? data.next_copy[row] : kNoRow) {
          child.take_in(times ? times[row] : 0, labels ? labels[row] : 0, labels != nullptr);
        }
      }
    } else {
      const Node& inner = inner_node(node, slot);
      const NodeSummary& below = *(summary.below[slot] = summarise(data, inner, filter, arena));
      for (size_t s = 0; s < kFanOut; ++s) {
        if (inner.size[s]) child.take_in(below.earliest[s], below.label[s], below.uniform >> s & 1);
      }
    }
    summary.earliest[slot] = child.earliest;
    summary.label[slot] = child.label;
    summary.uniform |= unsigned{child.is_uniform} << slot;
    summary.all_begun = std::max(summary.all_begun, child.earliest);
  }
  return &summary;
}

}  // namespace nearkin
