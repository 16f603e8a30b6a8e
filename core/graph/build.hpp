// Building the graph. No step depends on the order in which threads finish.
#pragma once

#include <functional>

#include "graph/graph.hpp"
#include "metric/dataset.hpp"

namespace nearkin {

struct GraphOptions {
  Vertices saved;                       // kDegree edges for each vertex, or a null list
  std::function<void(double)> advance;  // told, on the caller's thread, each share that is done
};

Graph build_graph(const Dataset&, const Kernels&, const GraphOptions&, Arena&, Team&);

}  // namespace nearkin
