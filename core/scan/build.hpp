// Building the scan's codes, and the basis of the projected screen.
#pragma once

#include <vector>

#include "metric/dataset.hpp"

namespace nearkin {

struct ScanOptions {
  Screen screen;
  size_t most_components;  // for Screen::projected, which gives way to Screen::bytes
  double least_energy;     // if its basis would keep less of the energy than this
};

Codes build_codes(const Dataset&, const Kernels&, const ScanOptions&, Arena&, Team&);

// A poor basis costs time and never an answer.
struct Basis {
  size_t components = 0;      // a multiple of kPanelUnit
  std::vector<float> values;  // columns x components, nearly orthonormal
};

// Up to `most` leading principal axes, and fewer if they hold nearly all of the energy. It has no
// components if they would keep less than `least_energy`.
Basis fit_basis(const Dataset&, const Kernels&, const Frame&, size_t most, double least_energy,
                Team&);

// The graph's axes, which have like shares of the energy: a rotation of the leading principal axes,
// or of all the columns if those are few. Their number is a multiple of kCodeUnit.
Basis spread_axes(const Dataset&, const Kernels&, const Frame&, Team&);

// How far a computed projection of a unit vector may be from an exactly orthonormal one.
double projection_error(const Basis& basis, size_t columns, Team& team);

}  // namespace nearkin
