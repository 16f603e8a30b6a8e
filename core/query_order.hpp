// Sorting queries by where they fall in a tree, so that each finds the last one's nodes and rows
// still in the cache.
#pragma once

#include "dataset.hpp"

namespace nearkin {

void order_queries(const Dataset& data, const Kernels& kernels, const Tree& tree,
                   const Matrix& queries, size_t* order, Team& team);

}  // namespace nearkin
