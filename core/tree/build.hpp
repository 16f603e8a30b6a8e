// Building a tree, and sorting queries by it.
#pragma once

#include <optional>

#include "metric/dataset.hpp"
#include "tree/split.hpp"

namespace nearkin {

struct TreeOptions {
  Bound bound;
  AxisRule axis;
  PivotRule pivot;
  size_t leaf_size;
};

Tree build_tree(const Dataset& data, const Kernels& kernels, const TreeOptions& options,
                Arena& arena, Team& team);

// Returns none if a sample shows that a grid would be too coarse to tell near rows apart.
std::optional<ByteTree> make_byte_tree(const Dataset& data, const Kernels& kernels,
                                       const Tree& tree, Arena& arena, Team& team);

// Returns the queries' numbers, sorted into buckets by where they fall in the tree, so that each
// finds the last one's nodes and rows still in the cache.
const size_t* order_queries(const Dataset& data, const Kernels& kernels, const Tree& tree,
                            const Matrix& queries, size_t most_buckets, Arena& arena, Team& team);

// The same for queries that are the tree's own rows. Unless `positions` is null, it also writes
// where each lies in the tree, and copies share a position.
const size_t* order_own_rows(const Dataset& data, const Tree& tree, RowId* positions, Arena& arena);

}  // namespace nearkin
