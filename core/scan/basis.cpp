#include "scan/build.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace nearkin {
namespace {

// Axes are fitted to one of so many rows, within these bounds.
constexpr size_t kRowsPerFitted = 16, kFewestPerAxis = 12, kMostPerAxis = 128;
constexpr size_t kHeldOut = 64;

// Axes are tried on one of so many rows. The nearest of those is about as far as the limit of a
// search for ten is, on average, while it marks rows.
constexpr size_t kRowsPerSample = 48;

// Axes that hold less of the energy reject too few rows.
constexpr double kLeastEnergy = 0.7;

// A projection must bring a scan's cost down to this share.
constexpr double kWorthProjecting = 0.8;

// Clusters repay their making only if sketches alone reject all but this share of the rows. Those
// of text embeddings don't.
constexpr double kWorthClustering = 0.3;

// Rows of floats, padded with zeros to a multiple of kPanelUnit.
struct Table {
  size_t rows;
  size_t width;
  std::vector<float> values;

  Table(size_t count, size_t columns)
      : rows(count), width(round_up(columns, kPanelUnit)), values(rows * width) {}
  float* operator[](size_t row) { return &values[row * width]; }
  Strided as_is() const { return {values.data(), width, 1}; }
  Strided transposed() const { return {values.data(), 1, width}; }
};

float dot(const float* a, const float* b, size_t width) {
  float lanes[kPanelUnit] = {};
  for (size_t c = 0; c < width; c += kPanelUnit) {
    for (size_t j = 0; j < kPanelUnit; ++j) lanes[j] += a[c + j] * b[c + j];
  }
  return std::accumulate(lanes, lanes + kPanelUnit, 0.0f);
}

float make_unit(float* row, size_t width) {
  const float norm = std::sqrt(dot(row, row, width));
  for (size_t c = 0; norm > 1e-15f && c < width; ++c) row[c] *= 1 / norm;
  return norm;
}

// Gram-Schmidt. A row that cancels is done again, and one that cancels entirely is drawn afresh.
void orthonormalise(Table& axes, size_t columns) {
  uint32_t state = 1;
  for (size_t a = 0; a < axes.rows; ++a) {
    float* const axis = axes[a];
    make_unit(axis, axes.width);
    for (float left = 0; left < 0.3f;) {
      for (size_t b = 0; b < a; ++b) {
        const float* const other = axes[b];
        const float along = dot(axis, other, axes.width);
        for (size_t c = 0; c < axes.width; ++c) axis[c] -= along * other[c];
      }
      left = make_unit(axis, axes.width);
      for (size_t c = 0; left < 1e-6f && c < columns; ++c) {
        state = state * 1664525 + 1013904223;
        axis[c] = static_cast<float>(state >> 8) / (1 << 24) - 0.5f;
      }
    }
  }
}

Table transpose(Table& table, size_t columns) {
  Table turned(columns, table.rows);
  for (size_t r = 0; r < table.rows; ++r) {
    for (size_t c = 0; c < columns; ++c) turned[c][r] = table[r][c];
  }
  return turned;
}

// The variance of the cosines between rows estimates the sum of the squares of the principal axes'
// shares of the energy. If c of d axes hold a share E, that sum is at least
// E^2 / c + (1 - E)^2 / (d - c).
double concentration(Table& rows) {
  double sum = 0, squares = 0;
  for (size_t a = 0; a < rows.rows; ++a) {
    for (size_t b = 0; b < a; ++b) {
      const double cosine = dot(rows[a], rows[b], rows.width);
      sum += cosine;
      squares += cosine * cosine;
    }
  }
  const auto pairs = static_cast<double>(rows.rows * (rows.rows - 1) / 2);
  return squares / pairs - (sum / pairs) * (sum / pairs);
}

// A cosine transform. Every component of a row shares one step, which the first axis would set if
// this rotation did not spread it over all.
Table mixer(size_t size) {
  Table rotation(size, size);
  const auto count = static_cast<double>(size);
  for (size_t a = 0; a < size; ++a) {
    for (size_t b = 0; b < size; ++b) {
      const auto angle =
          static_cast<double>((2 * a + 1) * (2 * b + 1)) * std::numbers::pi / (4 * count);
      rotation[a][b] = static_cast<float>(std::sqrt(2 / count) * std::cos(angle));
    }
  }
  return rotation;
}

// Subspace iteration on a sample whose rows are made unit vectors, so that no outlier takes an
// axis.
struct AxisFitter {
  const Dataset& data;
  const Kernels& kernels;
  const Frame& frame;
  Team& team;

  Table multiply(Strided left, size_t rows, size_t inner, const Table& right) const {
    Table product(rows, right.width);
    team.for_each(rows, 24, [&](size_t begin, size_t end) {
      const Strided part = {left.values + begin * left.row_step, left.row_step, left.column_step};
      kernels.multiply(part, right.values.data(), end - begin, inner, right.width, product[begin]);
    });
    return product;
  }

  Table draw(size_t count, const std::function<size_t(size_t)>& position, bool unit = true) const {
    Table rows(count, data.rows.columns);
    team.for_each(count, 128, [&](size_t begin, size_t end) {
      std::vector<double> scratch(data.rows.columns);
      for (size_t i = begin; i < end; ++i) {
        kernels.embed(data, frame, data.rows, held_row(data, position(i)), scratch.data(), rows[i]);
        if (unit) make_unit(rows[i], rows.width);
      }
    });
    return rows;
  }

  Table unseen() const {
    return draw(kHeldOut, [&](size_t i) { return i * data.distinct / kHeldOut; });
  }

  // Returns them as the columns of a table.
  Table leading_axes(size_t count, size_t samples, size_t rounds) const {
    const size_t columns = data.rows.columns;
    const size_t fitted = std::min(data.distinct, samples);
    Table sample =
        draw(fitted, [&](size_t i) { return sample_position(i, fitted, data.distinct); });
    Table axes(count, columns);
    for (size_t a = 0; a < count; ++a) std::copy_n(sample[a * fitted / count], axes.width, axes[a]);
    for (size_t round = 0; round < rounds; ++round) {
      const Table scores = multiply(sample.as_is(), fitted, columns, transpose(axes, columns));
      axes = multiply(scores.transposed(), count, fitted, sample);
      orthonormalise(axes, columns);
    }
    return transpose(axes, columns);
  }

  // The same by way of the sample's second moments. Those cost as much as one round if the axes are
  // half of the columns, and make every round cheap.
  Table converged_axes(size_t count, size_t samples) const {
    constexpr size_t kRounds = 6, kCached = 256;
    const size_t columns = data.rows.columns;
    Table moments(columns, columns), axes(count, columns);
    for (size_t first = 0; first < samples; first += kCached) {
      const size_t size = std::min(kCached, samples - first);
      Table part =
          draw(size, [&](size_t i) { return sample_position(first + i, samples, data.distinct); });
      const Table more = multiply(part.transposed(), columns, size, part);
      for (size_t i = 0; i < more.values.size(); ++i) moments.values[i] += more.values[i];
      if (first == 0) std::copy_n(part[0], std::min(count, size) * part.width, axes[0]);
    }
    for (size_t round = 0; round < kRounds; ++round) {
      axes = multiply(axes.as_is(), count, columns, moments);
      orthonormalise(axes, columns);
    }
    return transpose(axes, columns);
  }
};

struct Findings {
  size_t components;  // the number that costs least, or 0 if plain bytes cost about as little
  double sketched;    // the share of rows that the first kSketchColumns axes can't reject
};

// Searches a sample for the nearest to a few of its own rows, with ever more of the axes.
Findings try_axes(const AxisFitter& fitter, const Table& upright, double look_cost) {
  constexpr size_t kProbes = 32;
  constexpr float kRounding = 0.03f;  // of two points' codes, as a share of a norm
  const size_t columns = fitter.data.rows.columns, distinct = fitter.data.distinct;
  const size_t count = std::clamp<size_t>(distinct / kRowsPerSample, 512, 16384);
  const auto probe = [&](size_t p) { return p * count / kProbes; };
  Table rows = fitter.draw(count, [&](size_t i) { return i * distinct / count; }, false);
  const auto probes_in = [&](Table& table) {
    Table turned(table.width, kProbes);
    for (size_t p = 0; p < kProbes; ++p) {
      for (size_t c = 0; c < table.width; ++c) turned[c][p] = table[probe(p)][c];
    }
    return turned;
  };
  std::vector<float> squares(count);
  for (size_t i = 0; i < count; ++i) squares[i] = dot(rows[i], rows[i], rows.width);

  // A row is marked if its square, less twice its bounded product with a probe, is within this.
  float limits[kProbes];
  Table products = fitter.multiply(rows.as_is(), count, columns, probes_in(rows));
  for (size_t p = 0; p < kProbes; ++p) {
    float least = kInfinity;
    for (size_t i = 0; i < count; ++i) {
      if (i != probe(p)) least = std::min(least, squares[i] - 2 * products[i][p]);
    }
    const float own = squares[probe(p)];
    const float reach = std::sqrt(std::max(own + least, 0.0f)) + kRounding * std::sqrt(own);
    limits[p] = reach * reach - own;
  }

  Table heads = fitter.multiply(rows.as_is(), count, columns, upright), probes = probes_in(heads);
  std::ranges::fill(products.values, 0);
  std::vector<float> rests = squares;
  const auto tail = [&](size_t i) { return std::sqrt(std::max(rests[i], 0.0f)); };
  Findings findings = {0, 1};
  double least_cost = kWorthProjecting * static_cast<double>(columns);
  for (size_t c = 0; c < heads.width && static_cast<double>(c + kPanelUnit) < least_cost;
       c += kPanelUnit) {
    Table group(kPanelUnit, kProbes);
    std::copy_n(probes[c], group.values.size(), group[0]);
    Table more = fitter.multiply({heads[0] + c, heads.width, 1}, count, kPanelUnit, group);
    for (size_t i = 0; i < count; ++i) rests[i] -= dot(heads[i] + c, heads[i] + c, kPanelUnit);
    float tails[kProbes];
    for (size_t p = 0; p < kProbes; ++p) tails[p] = tail(probe(p));
    uint32_t marked = 0;
    for (size_t i = 0; i < count; ++i) {
      const float own_tail = tail(i), square = squares[i];
      for (size_t p = 0; p < kProbes; ++p) {
        marked += square - 2 * ((products[i][p] += more[i][p]) + own_tail * tails[p]) <= limits[p];
      }
    }
    const double share = marked / static_cast<double>(count * kProbes);
    if (c + kPanelUnit == kSketchColumns) findings.sketched = share;
    if (const double cost = static_cast<double>(c + kPanelUnit) + share * look_cost;
        cost < least_cost) {
      least_cost = cost;
      findings.components = c + kPanelUnit;
    }
  }
  return findings;
}

}  // namespace

Basis fit_basis(const Dataset& data, const Kernels& kernels, const Frame& frame, size_t most,
                double look_cost, Team& team) {
  const size_t columns = data.rows.columns;
  const AxisFitter fitter = {data, kernels, frame, team};
  Table unseen = fitter.unseen();
  const double least = std::pow(kLeastEnergy, 2) / static_cast<double>(most) +
                       std::pow(1 - kLeastEnergy, 2) / static_cast<double>(columns - most);
  if (look_cost > 0 && concentration(unseen) < least) return {};
  const size_t samples = std::min(data.distinct / kRowsPerFitted, kMostPerAxis * most);
  const Table upright = samples > kFewestPerAxis * most && columns <= 3 * most
                            ? fitter.converged_axes(most, samples)
                            : fitter.leading_axes(most, kFewestPerAxis * most, 2);
  Basis basis;
  const Findings findings = try_axes(fitter, upright, look_cost);
  basis.components = look_cost > 0 ? findings.components : most;
  if (basis.components == 0) return basis;
  Table rotation = mixer(basis.components);
  basis.values = fitter.multiply(upright.as_is(), columns, basis.components, rotation).values;
  for (size_t c = 0; findings.sketched < kWorthClustering && c < basis.components; ++c) {
    for (size_t axis = 0; axis < kSketchColumns; ++axis) basis.leading.push_back(rotation[axis][c]);
  }
  return basis;
}

Basis spread_axes(const Dataset& data, const Kernels& kernels, const Frame& frame, Team& team) {
  constexpr size_t kFewest = 128, kMost = 384, kSample = 4096, kRounds = 3;
  constexpr double kLeastShare = 0.8;
  const size_t columns = data.rows.columns;
  const AxisFitter fitter = {data, kernels, frame, team};
  // It is random, since a cosine transform would gather a smooth row on a few axes.
  const auto rotation = [](size_t size) {
    Table axes(size, size);
    orthonormalise(axes, size);
    return axes;
  };
  if (columns <= kFewest) return {kFewest, rotation(kFewest).values, {}};

  size_t count = kFewest;
  Table upright = fitter.leading_axes(count, kSample, kRounds);
  const Table scores = fitter.multiply(fitter.unseen().as_is(), kHeldOut, columns, upright);
  const double energy = dot(scores.values.data(), scores.values.data(), scores.values.size());
  if (const size_t half = round_up(columns / 2, kCodeUnit);
      half > count && energy < kLeastShare * kHeldOut) {
    upright = fitter.leading_axes(count = std::min(half, kMost), kSample, kRounds);
  }
  return {count, fitter.multiply(upright.as_is(), columns, count, rotation(count)).values, {}};
}

// B = Q (B'B)^(1/2) for some exactly orthonormal Q, so |B'y - Q'y| <= |B'B - I| |y|. To that come
// the roundings of each component's sum over the columns.
double projection_error(const Basis& basis, size_t columns, Team& team) {
  const size_t components = basis.components;
  std::vector<double> squares(components);
  team.for_each(components, kPanelUnit, [&](size_t begin, size_t end) {
    std::vector<double> products(components);
    for (size_t a = begin; a < end; ++a) {
      std::fill(products.begin(), products.end(), 0.0);
      for (size_t c = 0; c < columns; ++c) {
        const float* const row = &basis.values[c * components];
        for (size_t b = 0; b <= a; ++b) products[b] += double{row[a]} * row[b];
      }
      products[a] -= 1;
      for (size_t b = 0; b <= a; ++b) squares[a] += 2 * products[b] * products[b];
    }
  });
  const double skew = std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
  const double sums = std::sqrt(static_cast<double>(components)) * static_cast<double>(columns + 2);
  return (skew + sums * kFloatRounding * (1 + skew)) * 1.01;
}

}  // namespace nearkin
