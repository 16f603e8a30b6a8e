// The part of nearkin._core that serves the metrics without an Engine.
#pragma once

#include "../python.hpp"

namespace nearkin {

void bind_distances(nb::module_& module);

}  // namespace nearkin
