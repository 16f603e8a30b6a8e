#include "metric/grid.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/rounding.hpp"
#include "support/services.hpp"

namespace nearkin {

Grid fit_grid(Norm norm, const float* points, size_t count, size_t columns, float least_step,
              float grain, Arena& arena) {
  constexpr float kHeldShare = 0.95f, kRoom = 1.12f, kFinestStep = 0x1p-40f;
  // The origin is midway between each column's second lowest and second highest value.
  std::vector<float> ends(4 * columns, kInfinity);
  float *const lowest = ends.data(), *const low = lowest + columns;
  float *const highest = low + columns, *const high = highest + columns;  // negated
  for (const float* point = points; point < points + count * columns; point += columns) {
    for (size_t c = 0; c < columns; ++c) {
      low[c] = std::min(low[c], std::max(lowest[c], point[c]));
      lowest[c] = std::min(lowest[c], point[c]);
      high[c] = std::min(high[c], std::max(highest[c], -point[c]));
      highest[c] = std::min(highest[c], -point[c]);
    }
  }
  float* const origin = take<float>(arena, round_up(columns, kPanelUnit));
  std::fill_n(origin, round_up(columns, kPanelUnit), 0.0f);
  for (size_t c = 0; count > 1 && c < columns; ++c) origin[c] = (low[c] - high[c]) / 2;

  std::vector<float> reaches(count);
  for (size_t i = 0; i < count; ++i) {
    for (size_t c = 0; c < columns; ++c) {
      reaches[i] = std::max(reaches[i], std::abs(points[i * columns + c] - origin[c]));
    }
  }
  const auto held =
      reaches.begin() + static_cast<ptrdiff_t>(kHeldShare * static_cast<float>(count));
  std::nth_element(reaches.begin(), held, reaches.end());
  const float inverse = 1 / std::max({*held * kRoom / largest_code(norm), least_step, kFinestStep});

  // A coordinate that isn't clamped is within 128 steps of the origin's. It has been rounded to
  // float32, moved and scaled, and all that for both a row and a query.
  double error = 0;
  for (size_t c = 0; c < columns; ++c) {
    const double part =
        8 * kFloatRounding * (std::abs(origin[c]) * inverse + 129) + grain * inverse;
    error += norm == Norm::l2 ? part * part : part;
  }
  error = norm == Norm::l2 ? std::sqrt(error) : error;
  return {norm, columns, (columns + 1) / 2, origin, inverse, rounded_up(error), 0};
}

}  // namespace nearkin
