// Compiled once for each instruction set, with NEARKIN_LEVEL as its name.
#include "bits.hpp"
#include "columns.hpp"
#include "screen_nan.hpp"

namespace nearkin::NEARKIN_LEVEL {

extern const DistanceKernels distances;
const DistanceKernels distances = {sweep_columns, sweep_nan, sweep_bits};

}  // namespace nearkin::NEARKIN_LEVEL
