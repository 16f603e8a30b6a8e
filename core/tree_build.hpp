// Building a tree.
#pragma once

#include "dataset.hpp"
#include "split.hpp"

namespace nearkin {

struct TreeOptions {
  Bound bound;
  AxisRule axis;
  PivotRule pivot;
  size_t leaf_size;
};

Tree build_tree(const Dataset& data, const Kernels& kernels, const TreeOptions& options,
                Arena& arena, Team& team);

}  // namespace nearkin
