#include "scan/build.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "scan/clusters.hpp"

namespace nearkin {
namespace {

// Moves and scales the frame so that the box [0, 255] loses least on a sample: a wide box rounds
// coarsely, and a narrow one leaves values outside. The old origin, each column's median, stays on
// a whole number, so a common value (a background, a zero) is coded exactly.
Frame fit_box(const Dataset& data, const Kernels& kernels, const Frame& centred, Arena& arena) {
  const size_t columns = data.rows.columns;
  const size_t samples = std::min(data.distinct, 48 + 2048 / columns);
  const std::vector<float> points = embed_sample(data, kernels, centred, samples);
  std::vector<float> low(columns), high(columns), shifts(columns), losses(columns);
  for (size_t i = 0; i < samples; ++i) {
    for (size_t c = 0; c < columns; ++c) {
      low[c] = std::min(low[c], points[i * columns + c]);
      high[c] = std::max(high[c], points[i * columns + c]);
    }
  }
  // A median lies as far along the box as it does along its column's range.
  for (size_t c = 0; c < columns; ++c) {
    shifts[c] = high[c] > low[c] ? std::round(255 * -low[c] / (high[c] - low[c])) : 64;
  }

  double best_zoom = 1, least_loss = kInfinity;
  for (int thirds = 3; thirds <= 36; ++thirds) {
    const auto zoom = static_cast<float>(std::exp2(thirds / 3.0));
    std::fill(losses.begin(), losses.end(), 0.0f);
    for (size_t i = 0; i < samples; ++i) {
      for (size_t c = 0; c < columns; ++c) {
        const float value = points[i * columns + c] * zoom + shifts[c];
        const float clamped = std::min(std::max(value, 0.0f), 255.0f);
        // A value far outside spoils only its own row, so its loss is capped.
        const float outside = std::min(std::abs(value - clamped), 64.0f);
        losses[c] += std::abs(clamped - nearest_whole(clamped)) + outside;
      }
    }
    double loss = 0;
    for (const float part : losses) loss += part / zoom;
    if (loss < least_loss) {
      least_loss = loss;
      best_zoom = zoom;
    }
  }

  double* const storage = take<double>(arena, 2 * columns);
  const Frame frame = rescale_frame(data, centred.scale * best_zoom, storage);
  for (size_t c = 0; c < columns; ++c) {
    const double moved = centred.origin[c] - shifts[c] / frame.factor[c];
    storage[c] = std::abs(moved) <= kFarthestOrigin ? moved : centred.origin[c];
  }
  return frame;
}

// The median squared norm of a sample.
float usual_square(const Dataset& data, const Kernels& kernels, const Frame& frame) {
  const size_t columns = data.rows.columns, samples = std::min<size_t>(data.distinct, 31);
  const std::vector<float> points = embed_sample(data, kernels, frame, samples);
  std::vector<float> squares(samples);
  for (size_t i = 0; i < points.size(); ++i) squares[i / columns] += points[i] * points[i];
  std::sort(squares.begin(), squares.end());
  return squares[samples / 2];
}

// Finds the few columns that are several times the size of the rest, judging each by its upper
// quartile in a sample.
void find_dominant(const Dataset& data, const Kernels& kernels, const Frame& frame,
                   Dominant& dominant) {
  constexpr size_t kColumnsForEach = 12;  // one costs about as much as that many codes
  constexpr double kLeastRatio = 6;
  const size_t columns = data.rows.columns, samples = std::min<size_t>(data.distinct, 31);
  const size_t most = std::min(Dominant::kMost, columns / kColumnsForEach);
  if (most == 0) return;
  const std::vector<float> points = embed_sample(data, kernels, frame, samples);
  std::vector<std::pair<double, size_t>> sizes(columns);
  std::vector<double> squares(samples);
  for (size_t c = 0; c < columns; ++c) {
    for (size_t i = 0; i < samples; ++i) squares[i] = std::pow(points[i * columns + c], 2);
    const auto quartile = squares.begin() + static_cast<ptrdiff_t>(samples * 3 / 4);
    std::nth_element(squares.begin(), quartile, squares.end());
    sizes[c] = {*quartile, c};
  }
  std::sort(sizes.rbegin(), sizes.rend());
  double rest = 0;
  for (size_t i = most; i < columns; ++i) rest += sizes[i].first;
  const double least = kLeastRatio * kLeastRatio * rest / static_cast<double>(columns - most);
  for (const auto& [size, column] : sizes) {
    if (rest == 0 || size <= least || dominant.count == most) continue;
    dominant.columns[dominant.count++] = column;
  }
}

Projection make_projection(const Dataset& data, const Basis& basis, float square, Arena& arena,
                           Arena& by_position, Team& team) {
  const size_t columns = data.rows.columns, width = round_up(columns, Projection::kWidthUnit);
  const auto keep = [&](const std::vector<float>& values) {
    return std::ranges::copy(values, take<float>(arena, values.size())).out - values.size();
  };
  const auto error = static_cast<float>(projection_error(basis, columns, team));
  Projection projection = {basis.components,
                           keep(basis.values),
                           error,
                           std::sqrt(4 * error * square),
                           width,
                           take<int8_t>(arena, data.distinct * width),
                           take<WholePoint>(by_position, data.distinct),
                           nullptr,
                           nullptr};
  if (basis.leading.empty()) return projection;
  projection.leading = keep(basis.leading);
  projection.sketches =
      take<float>(by_position, round_up(data.distinct, kPanelUnit) * kSketchColumns);
  return projection;
}

}  // namespace

Codes build_codes(const Dataset& data, const Kernels& kernels, const ScanOptions& options,
                  Arena& arena, Team& team) {
  const size_t columns = data.rows.columns, rows = round_up(data.distinct, kPanelUnit);
  const auto row_at = [&](size_t i) { return held_row(data, i); };
  Codes codes = {};
  codes.frame = fit_frame(data, kernels, data.distinct, row_at, take<double>(arena, 2 * columns));
  Screen& screen = codes.screen = options.screen;  // a projection may give way below
  const bool inner = data.metric.form == Form::inner;
  if (screen == Screen::products) {
    require((inner || data.space.norm == Norm::l2) && !data.metric.weights &&
                columns >= kFewestProductColumns && columns <= kMostCodedColumns,
            "products don't bound this metric, or this many columns");
    return codes;
  }
  require(!inner || screen == Screen::bytes || screen == Screen::shorts,
          "the inner product has no such screen");
  if (screen == Screen::floats) return codes;

  const bool l1 = data.space.norm == Norm::l1 && screen == Screen::bytes;
  require((l1 || data.space.norm == Norm::l2) && columns <= kMostCodedColumns,
          "this screen has no codes for this metric or this many columns");
  const bool may_set_apart = !l1 && !inner && screen != Screen::shorts;
  if (may_set_apart) find_dominant(data, kernels, codes.frame, codes.dominant);
  Basis basis;
  if (const size_t most = options.most_components; screen == Screen::projected) {
    require(most > 0 && most % kPanelUnit == 0 && 2 * most <= columns && most <= 400,
            "bad size of basis");
    // Dominant columns coarsen the second look, so that most marked rows would be verified as well.
    constexpr double kVerifyingInLooks = 8;
    const double look_cost = options.look_cost * (codes.dominant.count ? kVerifyingInLooks : 1);
    basis = fit_basis(data, kernels, codes.frame, most, look_cost, team);
    if (basis.components == 0) {
      screen = Screen::bytes;
    } else {
      codes.dominant.count = 0;
    }
  }
  const bool in_clusters = !basis.leading.empty();
  Arena unarranged;
  Arena& by_position = in_clusters ? unarranged : arena;
  const auto take_padded = [&]<class T>(T*& values, size_t each = 1) {
    values = take<T>(by_position, (rows + kMostTileRows) * each);
    std::fill_n(values + rows * each, kMostTileRows * each, 0);
  };
  size_t code_bytes = screen == Screen::shorts ? 2 * columns : columns;
  if (l1) {
    codes.frame = fit_box(data, kernels, codes.frame, arena);
  } else {
    codes.usual_square = usual_square(data, kernels, codes.frame);
    take_padded(codes.step);
    take_padded(codes.bias);
  }
  if (screen == Screen::projected) {
    codes.projection = make_projection(data, basis, codes.usual_square, arena, by_position, team);
    code_bytes = codes.projection.components;
  }
  if (l1 || inner || screen == Screen::projected) take_padded(codes.rest);
  if (codes.dominant.count) take_padded(codes.dominant.values, codes.dominant.count);
  take_padded(codes.residual);
  const size_t word_bytes = l1 ? 8 : 4;
  codes.words = (code_bytes + word_bytes - 1) / word_bytes;
  take_padded(codes.panels, codes.words * word_bytes);

  std::mutex lock;
  float most_residual_steps = 0, most_norm_steps = 0;
  const size_t grain = round_up(1 + (size_t{1} << 16) / columns, 6 * kPanelUnit);
  team.for_each(data.distinct, grain, [&](size_t begin, size_t end) {
    Arena scratch;
    kernels.encode(data, codes, begin, end, scratch);
    if (l1) return;
    double residual_steps = 0, square_steps = 0;
    for (size_t i = begin; i < end; ++i) {
      const double residual = codes.residual[i], inverse = 1 / double{codes.step[i]};
      residual_steps = std::max(residual_steps, residual * inverse);
      square_steps =
          std::max(square_steps, (codes.bias[i] + residual * residual) * inverse * inverse);
    }
    const std::lock_guard guard(lock);
    most_residual_steps = std::max(most_residual_steps, static_cast<float>(residual_steps));
    most_norm_steps = std::max(most_norm_steps, static_cast<float>(std::sqrt(square_steps)));
  });
  if (l1) codes.most_rest = 256 + 1.02f * *std::max_element(codes.rest, codes.rest + rows);
  codes.most_residual_steps = most_residual_steps * 1.001f;
  codes.most_norm_steps = most_norm_steps * 1.001f;
  return in_clusters ? arrange_in_clusters(codes, data.distinct, kernels, arena, team) : codes;
}

}  // namespace nearkin
