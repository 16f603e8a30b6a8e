// One level's table, and the kernels that the engines and their builders share.
#include "simd/metric/embed.hpp"

#define NEARKIN_JOIN(a, b) a##b
#define NEARKIN_TABLE(level) NEARKIN_JOIN(kernels_, level)
#define NEARKIN_QUOTE(name) #name
#define NEARKIN_NAME(level) NEARKIN_QUOTE(level)

namespace nearkin {
inline namespace NEARKIN_LEVEL {
// Makes the point a unit vector. Zero stays zero.
void normalise(double* point, size_t columns) {
  double square = canonical_dot(point, point, columns);
  if (!square_in_range(square)) {
    const double scale = unit_power_of_two(point, columns);
    for (size_t c = 0; c < columns; ++c) point[c] *= scale;
    square = canonical_dot(point, point, columns);
  }
  const double inverse = square > 0 ? 1 / square_root(square) : 0;
  for (size_t c = 0; c < columns; ++c) point[c] *= inverse;
}

void embed(const Dataset& data, const Frame& frame, const Matrix& matrix, size_t row,
           double* scratch, float* coordinates) {
  const size_t columns = matrix.columns;
  const bool cosine = data.metric.form == Form::cosine;
  if (cosine || is_widened(matrix)) {
    widen_row(matrix, row, scratch);
    if (cosine) normalise(scratch, columns);
    return place_in_frame(scratch, columns, frame, coordinates);
  }
  with_kernel_type(matrix, [&](auto* values) {
    place_in_frame(values + row * columns, columns, frame, coordinates);
  });
}

void embed_rows(const Dataset& data, const Frame& frame, const Matrix& matrix, size_t first,
                size_t count, size_t stride, double* scratch, float* points) {
  if (data.metric.form == Form::cosine || is_widened(matrix) || frame.periods) {
    for (size_t i = 0; i < count; ++i) {
      fetch_row(matrix, lesser(first + i + 2, matrix.rows - 1));
      embed(data, frame, matrix, first + i, scratch, points + i * stride);
    }
    return;
  }
  const Frame plain = {frame.origin, frame.factor, frame.scale, frame.farthest, nullptr};
  with_kernel_type(matrix, [&](auto* values) {
    const auto place_all = [&](size_t columns) NEARKIN_IN_PLACE {
      constexpr size_t kAhead = 2048;  // It may lie past the end, which is harmless.
      float* __restrict point = points;
      for (auto *row = values + first * columns, *end = row + count * columns; row != end;
           row += columns, point += stride) {
        for (size_t at = 0; at < columns * sizeof *row; at += 64)
          __builtin_prefetch(reinterpret_cast<const char*>(row) + kAhead + at);
        place_in_frame(row, columns, plain, point);
      }
    };
    if (matrix.columns == 2) return place_all(2);
    if (matrix.columns == 3) return place_all(3);
    place_all(matrix.columns);
  });
}

float round_to_shorts(const float* points, size_t count, size_t columns, size_t stride,
                      int16_t* shorts) {
  Floats most = {};
  for (; count > 0; --count, points += columns, shorts += stride) {
    const auto round = [&](size_t c) NEARKIN_IN_PLACE {
      const Floats values = load<Floats>(points + c);
      most = greater(most, magnitude(values));
      const Floats whole =
          nearest_whole(lesser(greater(values, splat(-kLargestShort)), splat(kLargestShort)));
      store(shorts + c,
            __builtin_convertvector(__builtin_convertvector(whole, Ints), Vector<int16_t, kLanes>));
    };
    for (size_t c = 0; c + kLanes < columns; c += kLanes) round(c);
    round(columns - kLanes);
  }
  return lane_most(most);
}

// Each engine has a unit of its own.
extern const GraphKernels graph_kernels;
SearchDirectly search_directly;
ScanFormula scan_formula;
Farthest farthest;
SearchTree search_tree, count_in_tree;
SearchInPackets search_in_packets;
SearchVoxels search_voxels;
EncodeTree encode_tree;
SearchByteTree search_byte_tree;
Multiply multiply;
Encode encode;
SearchCodes search_codes, search_products;
Project project;
RunNetwork run_network;
Backpropagate backpropagate;
AdamStep adam_step;
ClassShareLoss class_share_loss;
}  // namespace NEARKIN_LEVEL

extern const Kernels NEARKIN_TABLE(NEARKIN_LEVEL) = {NEARKIN_NAME(NEARKIN_LEVEL),
                                                     2 * kLanes,
                                                     &graph_kernels,
                                                     normalise,
                                                     embed,
                                                     embed_rows,
                                                     round_to_shorts,
                                                     farthest,
                                                     multiply,
                                                     encode,
                                                     search_directly,
                                                     search_tree,
                                                     count_in_tree,
                                                     search_in_packets,
                                                     search_voxels,
                                                     encode_tree,
                                                     search_byte_tree,
                                                     search_codes,
                                                     search_products,
                                                     scan_formula,
                                                     project,
                                                     run_network,
                                                     backpropagate,
                                                     adam_step,
                                                     class_share_loss};

}  // namespace nearkin
