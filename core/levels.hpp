// The instruction sets that this build has and this CPU runs.
#pragma once

#include <vector>

#include "kernels.hpp"

namespace nearkin {

// The fastest comes first.
const std::vector<const Kernels*>& simd_levels();

}  // namespace nearkin
