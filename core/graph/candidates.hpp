// The near vertices from which each vertex's edges are chosen.
#pragma once

#include <functional>
#include <vector>

#include "graph/graph.hpp"
#include "support/threads.hpp"

namespace nearkin {

// Fills in lines of kMostCandidates, and returns the vertices in an order that keeps near ones
// together. Any thread may tell `advance` of a further share that is done.
std::vector<RowId> find_candidates(const Points&, size_t count, const GraphKernels&, const Lines&,
                                   const std::function<void(double)>& advance, Team&);

// So many of the numbers below `count`, in an order that looks random.
std::vector<RowId> scrambled(size_t count, size_t wanted, uint64_t seed);

}  // namespace nearkin
