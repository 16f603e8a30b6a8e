// Putting a projection's rows, and its queries, in the order of their clusters.
#pragma once

#include "metric/dataset.hpp"

namespace nearkin {

// Takes codes that lie row by row in the held rows' order, with their sketches, and returns them in
// panels, cluster by cluster.
Codes arrange_in_clusters(const Codes& given, size_t count, const Kernels&, Arena&, Team&);

// Returns the queries' numbers, sorted so that those of a tile want the same clusters.
const size_t* order_by_clusters(const Dataset&, const Kernels&, const Codes&, const Matrix& queries,
                                Arena&, Team&);

}  // namespace nearkin
