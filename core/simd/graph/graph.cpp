// One level's table of the graph's kernels.
#include "simd/graph/link.hpp"
#include "simd/graph/search.hpp"

namespace nearkin::NEARKIN_WIDE_LEVEL {

extern const GraphKernels graph_kernels = {quantise, pack,  encode_points, encode_edges,
                                           nearest,  prune, search};

}  // namespace nearkin::NEARKIN_WIDE_LEVEL
