// Building the graph. No step depends on the order in which threads finish.
#pragma once

#include <functional>

#include "graph/graph.hpp"
#include "metric/dataset.hpp"

namespace nearkin {

struct GraphOptions {
  Vertices saved;  // kDegree edges for each vertex, from an earlier build; or none
  std::function<void(double)> advance;  // told each further share that is done, on the caller's thread
};

Graph build_graph(const Dataset&, const Kernels&, const GraphOptions&, Arena&, Team&);

// Fills each vertex's line with near vertices, and returns all in an order that keeps those close.
std::vector<RowId> partition(const Points&, size_t count, const GraphKernels&, const Lines& near,
                             Team&);

// Each of `count` vertices once, in an order that looks random from the start.
std::vector<RowId> scrambled(size_t count, size_t wanted, uint64_t seed);

}  // namespace nearkin
