// Building the scan's codes.
#pragma once

#include "dataset.hpp"

namespace nearkin {

// The frame in which the L2 screens, and so a projection's basis, see the rows.
Frame scan_frame(const Dataset& data, const Kernels& kernels, Arena& arena);

// `basis` (float32, columns x components) is read only for Screen::projected. It need be only
// roughly orthonormal: how far it falls short is measured here and goes into the bound.
Codes build_codes(const Dataset& data, const Kernels& kernels, Screen screen, const Matrix& basis,
                  Arena& arena, Team& team);

}  // namespace nearkin
