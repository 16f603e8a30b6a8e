#include "metric/dataset.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

namespace nearkin {
namespace {

// These, and their inverses, keep a frame's products finite and normal.
constexpr double kMostStretch = 0x1p500, kMostScale = 0x1p1000, kMostFactor = 0x1p1010;

// Reads only the words that hold the exponents, so that the loop vectorises on any CPU. Copying in
// the same loop hides the check behind the wait for memory.
template <bool kCopies>
bool all_finite(const char* bytes, char* copy, size_t size, Element element) {
  using Words = uint64_t __attribute__((vector_size(16)));
  constexpr size_t kLine = 64, kAhead = 2048;
  if (element == Element::uint8 || element == Element::int8) {
    if (kCopies) std::memcpy(copy, bytes, size);
    return true;
  }
  const uint64_t exponents = element == Element::float64   ? 0x7ff0000000000000
                             : element == Element::float32 ? 0x7f8000007f800000
                                                           : 0x7c007c007c007c00;
  const uint64_t units = exponents & ~(exponents << 1);  // the lowest bit of each
  Words carries = {};  // an exponent of all ones carries into the sign's place
  const auto add = [&](size_t at, size_t length) {
    Words words = {};
    std::memcpy(&words, bytes + at, length);
    if (kCopies) std::memcpy(copy + at, &words, length);
    carries |= (words & exponents) + units;
  };
  size_t at = 0;
  for (; at + kLine <= size; at += kLine) {
    __builtin_prefetch(bytes + at + kAhead);  // It may lie past the end, which is harmless.
    for (size_t part = 0; part < kLine; part += sizeof carries) add(at + part, sizeof carries);
  }
  for (; at < size; at += sizeof carries) add(at, std::min(size - at, sizeof carries));
  return ((carries[0] | carries[1]) & (exponents + units)) == 0;
}

Norm proxy_norm(double p) {
  if (p == 1) return Norm::l1;
  if (p == 2) return Norm::l2;
  if (p > kLargestFloatPower) return Norm::largest;
  return 2 * p == std::floor(2 * p) ? Norm::halves : Norm::real;
}

double median(std::vector<double>& values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// Sorts all columns of a table side by side, by Batcher's merge exchange.
void sort_columns(double* table, size_t rows, size_t columns) {
  const size_t half = std::bit_ceil(rows) / 2;
  for (size_t bit = half; bit > 0; bit /= 2) {
    for (size_t top = half, side = 0, gap = bit; gap > 0; gap = top - bit, top /= 2, side = bit) {
      for (size_t i = 0; i + gap < rows; ++i) {
        if ((i & bit) != side) continue;
        double* __restrict const low = table + i * columns, * __restrict const high =
                                                                table + (i + gap) * columns;
        for (size_t c = 0; c < columns; ++c) {
          const double a = low[c], b = high[c];
          low[c] = a < b ? a : b;
          high[c] = b < a ? a : b;
        }
      }
    }
  }
}

// A few rows are taken at a time, so that the loop vectorises however few the columns are.
const double* highest_values(const Matrix& rows, Arena& arena) {
  const size_t size = rows.rows * rows.columns, step = (1 + 256 / rows.columns) * rows.columns;
  double* __restrict const highest = take<double>(arena, step);
  std::fill_n(highest, step, 0);
  with_values(rows, [&](auto* values) {
    for (size_t first = 0; first < size; first += step) {
      for (size_t i = 0; i < std::min(step, size - first); ++i) {
        highest[i] = std::max<double>(highest[i], values[first + i]);
      }
    }
  });
  for (size_t i = step; i-- > rows.columns;) {
    highest[i - rows.columns] = std::max(highest[i - rows.columns], highest[i]);
  }
  return highest;
}

}  // namespace

bool copy_and_check(const Matrix& matrix, void* copy, Team& team) {
  const size_t size = matrix.rows * row_bytes(matrix);
  const size_t share = size < (size_t{8} << 20)
                           ? size_t{256} << 10
                           : size_t{2} << 20;  // A huge page is filled by one thread.
  const char* const bytes = static_cast<const char*>(matrix.data);
  std::atomic<bool> finite = true;
  team.for_each(size, share, [&](size_t begin, size_t end) {
    const auto check = copy ? all_finite<true> : all_finite<false>;
    char* const to = copy ? static_cast<char*>(copy) + begin : nullptr;
    if (copy) populate(to, end - begin);
    if (!check(bytes + begin, to, end - begin, matrix.element)) finite = false;
  });
  return finite;
}

Dataset make_dataset(const Matrix& rows, Formula formula, Arena& arena) {
  require(rows.rows > 0 && rows.rows < kNoRow, "bad number of rows");
  const size_t columns = rows.columns;
  double* const parameters = formula.parameters ? take<double>(arena, formula.size) : nullptr;
  std::copy_n(formula.parameters, formula.size, parameters);
  formula.parameters = parameters;
  const Metric metric = make_metric(formula, columns);
  const double* const weights = metric.weights;

  double* const stretch = take<double>(arena, columns);
  for (size_t c = 0; c < columns; ++c) {
    const double ideal = !weights ? 1 : weights[c] > 0 ? std::pow(weights[c], 1 / metric.p) : 0;
    // Too small a stretch is always safe: it only shortens distances.
    stretch[c] = ideal < 1 / kMostStretch ? 0 : std::min(ideal, kMostStretch);
  }
  const Norm norm = proxy_norm(metric.p);
  const bool largest = norm == Norm::largest;
  const double reach = largest ? std::pow(static_cast<double>(columns), 1 / metric.p) : 1;
  return {
      rows,    metric,  {norm, largest ? 1 : metric.p, reach, stretch},        rows.rows, nullptr,
      nullptr, nullptr, metric.periods ? highest_values(rows, arena) : nullptr};
}

Frame rescale_frame(const Dataset& data, double scale, double* storage) {
  const size_t columns = data.rows.columns;
  scale = std::clamp(scale, 1 / kMostScale, kMostScale);
  double* const factor = storage + columns;
  for (size_t c = 0; c < columns; ++c) {
    const double ideal = data.space.stretch[c] * scale;
    factor[c] = ideal < 1 / kMostFactor ? 0 : std::min(ideal, kMostFactor);
  }
  return {storage, factor, scale, kFarthest, data.metric.periods};
}

bool keeps_distances(const Dataset& data, const Frame& frame) {
  if (data.metric.form == Form::cosine || data.metric.form == Form::inner) return false;
  for (size_t c = 0; c < data.rows.columns; ++c) {
    if (data.metric.weights && data.metric.weights[c] == 0) continue;
    const double factor = frame.factor[c];
    if (data.space.stretch[c] == kMostStretch || factor == 0 || factor == kMostFactor) return false;
  }
  return true;
}

std::vector<float> embed_sample(const Dataset& data, const Kernels& kernels, const Frame& frame,
                                size_t samples) {
  const size_t columns = data.rows.columns;
  std::vector<float> points(samples * columns);
  std::vector<double> scratch(columns);
  for (size_t i = 0; i < samples; ++i) {
    const RowId row = held_row(data, sample_position(i, samples, data.distinct));
    kernels.embed(data, frame, data.rows, row, scratch.data(), &points[i * columns]);
  }
  return points;
}

Frame fit_frame(const Dataset& data, const Kernels& kernels, size_t count,
                const std::function<RowId(size_t)>& row_at, double* storage, size_t samples) {
  const size_t columns = data.rows.columns;
  samples = std::min(count, samples);
  std::vector<double> points(samples * columns);
  for (size_t i = 0; i < samples; ++i) {
    double* const point = &points[i * columns];
    widen_row(data.rows, row_at(sample_position(i, samples, count)), point);
    if (data.metric.form == Form::cosine) kernels.normalise(point, columns);
  }
  double* const origin = storage;
  std::vector<double> sorted = points, values;
  sort_columns(sorted.data(), samples, columns);
  for (size_t c = 0; c < columns; ++c) {
    origin[c] = std::clamp(sorted[samples / 2 * columns + c], -kFarthestOrigin, kFarthestOrigin);
  }
  for (size_t i = 0; i < samples; ++i) {
    double spread = 0;
    for (size_t c = 0; c < columns; ++c) {
      double offset = points[i * columns + c] - origin[c];
      if (data.metric.periods) offset = shortest_offset(offset, data.metric.periods[c]);
      spread = std::max(spread, std::abs(offset) * data.space.stretch[c]);
    }
    if (spread > 0) values.push_back(spread);
  }
  const int exponent = values.empty() ? 0 : std::clamp(std::ilogb(median(values)), -1000, 1000);
  return rescale_frame(data, std::ldexp(1.0, -exponent), storage);
}

}  // namespace nearkin
