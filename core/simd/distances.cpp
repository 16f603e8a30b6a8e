// Compiled once for each instruction set, with NEARKIN_LEVEL as its name.
#include "bits.hpp"
#include "columns.hpp"

namespace nearkin::NEARKIN_LEVEL {

extern const DistanceKernels distances;
const DistanceKernels distances = {sweep_columns, sweep_bits};

}  // namespace nearkin::NEARKIN_LEVEL
