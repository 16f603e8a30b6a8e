// Building the scan's codes.
#pragma once

#include "basis.hpp"

namespace nearkin {

// The frame in which the L2 screens, and so a projection's basis, see the rows.
Frame scan_frame(const Dataset& data, const Kernels& kernels, Arena& arena);

// `basis` is read only for Screen::projected.
Codes build_codes(const Dataset& data, const Kernels& kernels, Screen screen, const Basis& basis,
                  Arena& arena, Team& team);

}  // namespace nearkin
