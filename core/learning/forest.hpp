// Decision trees over binned columns, as plain arrays, and the sum of their leaves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nearkin {

// A number's bin is the count of its column's edges below it. Bin 0 is for blanks.
struct BinnedRows {
  const uint16_t* values;
  size_t rows;
  size_t columns;
};

constexpr size_t kMostEdges = 1 << 12;  // of one column

// The edges of column c ascend, and lie from starts[c] to starts[c + 1].
struct BinEdges {
  std::span<const float> values;
  std::span<const int64_t> starts;

  size_t columns() const { return starts.size() - 1; }
  void check() const;
  void find_bins(const float* numbers, size_t rows, uint16_t* bins) const;
};

// A row goes to `child` if its bin in `column` is from `low` to `low + span`, and else to the node
// after that. Nodes count from their tree's root. A leaf is its own child, spans every bin, and
// has its number among the tree's leaves in `low`.
struct Fork {
  uint16_t column, low, span, child;

  static constexpr uint16_t kEveryBin = UINT16_MAX;
  bool is_leaf() const { return span == kEveryBin; }
  uint32_t next(const uint16_t* bins) const {
    return child + uint32_t{static_cast<uint16_t>(bins[column] - low) > span};
  }
};

// Tree t has the nodes from starts[t] to starts[t + 1]. Each leaf has a line of `scores`.
struct Forest {
  std::span<const Fork> nodes;
  std::span<const int64_t> starts;
  std::span<const float> leaves;
  size_t scores;

  // Refuses trees in which a row might leave the arrays, or never reach a leaf.
  void check(size_t columns) const;
  // Adds each row's leaves in the trees [begin, end) to its line of `sums`, in their order.
  void add_leaves(const BinnedRows& bins, size_t begin, size_t end, float* sums) const;
};

}  // namespace nearkin
