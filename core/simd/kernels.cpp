// One level's table, and the kernels that the engines and their builders share.
#include "simd/metric/embed.hpp"

#define NEARKIN_TABLE(level)                                                                \
  extern const Kernels kernels_##level = {#level,          &graph_kernels,    normalise,    \
                                          embed,           farthest,          multiply,     \
                                          encode,          search_directly,   search_tree,  \
                                          count_in_tree,   search_in_packets, search_codes, \
                                          search_products, scan_formula,      project,      \
                                          run_network,     backpropagate,     adam_step,    \
                                          class_share_loss}
#define NEARKIN_TABLE_OF(level) NEARKIN_TABLE(level)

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

// Each engine has a unit of its own.
extern const GraphKernels graph_kernels;
SearchDirectly search_directly;
ScanFormula scan_formula;
Farthest farthest;
SearchTree search_tree, count_in_tree;
SearchInPackets search_in_packets;
Multiply multiply;
Encode encode;
SearchCodes search_codes, search_products;
Project project;
RunNetwork run_network;
Backpropagate backpropagate;
AdamStep adam_step;
ClassShareLoss class_share_loss;
}  // namespace NEARKIN_LEVEL

NEARKIN_TABLE_OF(NEARKIN_LEVEL);

}  // namespace nearkin
