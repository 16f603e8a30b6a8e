// Fitting the projected screen's basis. A poor one costs time and never an answer.
#pragma once

#include <vector>

#include "dataset.hpp"

namespace nearkin {

struct Basis {
  size_t components = 0;      // a multiple of kPanelUnit
  std::vector<float> values;  // columns x components, nearly orthonormal
  double energy = 0;          // the share of a row's squared norm that it keeps, on unseen rows
};

// Up to `most` leading principal axes, and fewer if they hold nearly all of the energy.
Basis fit_basis(const Dataset& data, const Kernels& kernels, const Frame& frame, size_t most,
                Team& team);

// How far a computed projection of a unit vector may be from an exactly orthonormal one.
double projection_error(const Basis& basis, size_t columns, Team& team);

}  // namespace nearkin
