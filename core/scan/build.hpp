// Building the scan's codes, and the basis of the projected screen.
#pragma once

#include <vector>

#include "metric/dataset.hpp"

namespace nearkin {

struct ScanOptions {
  Screen screen;
  size_t most_components;  // for Screen::projected, which gives way to Screen::bytes
  double look_cost;        // if that costs less; see fit_basis
};

Codes build_codes(const Dataset&, const Kernels&, const ScanOptions&, Arena&, Team&);

// A poor basis costs time and never an answer.
struct Basis {
  size_t components = 0;       // a multiple of kPanelUnit
  std::vector<float> values;   // columns x components, nearly orthonormal
  std::vector<float> leading;  // components x kSketchColumns: see Projection; empty for no clusters
};

// As many leading principal axes, up to `most`, as make a scan cheapest if a second look costs as
// much as `look_cost` of them. It has none if plain bytes are as cheap, and all if that cost is 0.
Basis fit_basis(const Dataset&, const Kernels&, const Frame&, size_t most, double look_cost, Team&);

// The graph's axes, which have like shares of the energy: a rotation of the leading principal axes,
// or of all the columns if those are few. Their number is a multiple of kCodeUnit.
Basis spread_axes(const Dataset&, const Kernels&, const Frame&, Team&);

// How far a computed projection of a unit vector may be from an exactly orthonormal one.
double projection_error(const Basis& basis, size_t columns, Team& team);

}  // namespace nearkin
