// A borrowed, row-major array of one of the stored types.
//
// The headers that simd/ includes hold only plain structs, declarations and static functions, so
// that no function compiled for one instruction set can be linked into another's callers.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace nearkin {

using RowId = uint32_t;
constexpr RowId kNoRow = UINT32_MAX;

// Every level's panels of rows divide this, so per-row arrays are padded to it and tasks begin on
// it.
constexpr size_t kPanelUnit = 16;

enum class Element { float64, float32, uint8, float16, int8 };

// Every float16 is a float32. No step here is subnormal, and the choices vectorise.
static inline float widen_half(uint16_t bits) {
  const int32_t size = bits & 0x7fff, subnormal = -(size < 0x400), special = -(size >= 0x7c00);
  const int32_t small = __builtin_bit_cast(int32_t, static_cast<float>(size) * 0x1p-24f);
  const int32_t usual = ((size << 13) + (112 << 23)) | (special & 0x7f800000);
  return __builtin_bit_cast(float, (small & subnormal) | (usual & ~subnormal) | bits >> 15 << 31);
}

namespace {
struct Half {
  uint16_t bits;
  operator double() const { return widen_half(bits); }
};
}  // namespace

struct Matrix {
  const void* data;
  size_t rows;
  size_t columns;
  Element element;
};

// Calls `use` with a pointer, of the matrix's own type, to its first value.
template <class Use>
static inline auto with_values(const Matrix& matrix, Use use) {
  if (matrix.element == Element::float64) return use(static_cast<const double*>(matrix.data));
  if (matrix.element == Element::float32) return use(static_cast<const float*>(matrix.data));
  if (matrix.element == Element::float16) return use(static_cast<const Half*>(matrix.data));
  if (matrix.element == Element::int8) return use(static_cast<const int8_t*>(matrix.data));
  return use(static_cast<const uint8_t*>(matrix.data));
}

// These types have no kernels of their own: a row is widened to float32 as it is reached.
static inline bool is_widened(const Matrix& rows) {
  return rows.element == Element::float16 || rows.element == Element::int8;
}

static inline bool are_the_rows(const Matrix& queries, const Matrix& rows) {
  return queries.data == rows.data && queries.rows == rows.rows && queries.element == rows.element;
}

static inline size_t row_bytes(const Matrix& matrix) {
  return matrix.columns * with_values(matrix, [](auto* values) { return sizeof *values; });
}

static inline const char* row_address(const Matrix& matrix, size_t row) {
  return static_cast<const char*>(matrix.data) + row * row_bytes(matrix);
}

// Not inlined, since it is a loop for each type.
[[gnu::noinline, maybe_unused]] static void widen_row(const Matrix& matrix, size_t row,
                                                      double* __restrict point) {
  const size_t columns = matrix.columns;
  with_values(matrix, [&](auto* values) {
    for (size_t c = 0; c < columns; ++c) point[c] = values[row * columns + c];
  });
}

static inline size_t round_up(size_t value, size_t unit) {
  return (value + unit - 1) / unit * unit;
}

// The i-th of `samples` positions in [0, count), one from each equal stretch. Its place in the
// stretch is scrambled, so that periodic data is sampled fairly.
static inline size_t sample_position(size_t i, size_t samples, size_t count) {
  const size_t stretch = count / samples;
  const uint64_t scrambled = static_cast<uint32_t>((i + 1) * 2654435761u);
  return i * stretch + (scrambled * stretch >> 32);
}

}  // namespace nearkin
