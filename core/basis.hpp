// Fitting the projected screen's basis. A poor one costs time and never an answer.
#pragma once

#include <vector>

#include "dataset.hpp"

namespace nearkin {

struct Basis {
  size_t components = 0;      // a multiple of kPanelUnit
  std::vector<float> values;  // columns x components, nearly orthonormal
};

// Up to `most` leading principal axes, and fewer if they hold nearly all of the energy. It has no
// components if they would keep less than `least_energy`.
Basis fit_basis(const Dataset& data, const Kernels& kernels, const Frame& frame, size_t most,
                double least_energy, Team& team);

// How far a computed projection of a unit vector may be from an exactly orthonormal one.
double projection_error(const Basis& basis, size_t columns, Team& team);

}  // namespace nearkin
