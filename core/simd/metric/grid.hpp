// Distances on a grid (see metric/grid.hpp), in 16-bit lanes.
//
// A row's key is its bias, plus the query's, plus a term for each pair of columns:
//
//     L1   sum x' + sum q' - 2 sum min(x', q'),         which is |q' - x'|
//     L2   ceil(x'.x' / 2) + floor(q'.q' / 2) - q'.x',  which is within 1/2 of |q' - x'|^2 / 2
//
// Neither is negative, and sums wrap, so a key is at most what it stands for, plus 1. Wrapping can
// only bring a far row nearer.
#pragma once

#include "metric/grid.hpp"
#include "simd/bytes.hpp"
#include "simd/metric/embed.hpp"

namespace nearkin {
namespace {

constexpr int kLargestKey = 65535;
constexpr size_t kShortLanes = 2 * kLanes;

// The bias of a lane that holds no row. A row that would have it gets 1 more.
constexpr uint16_t kAbsent = 0xffff;

NEARKIN_INLINE WrappingShorts splat_key(int key) {
  return static_cast<uint16_t>(key) - WrappingShorts{};
}

template <Norm kNorm>
struct GridSums {
  static constexpr bool kL2 = kNorm == Norm::l2;
  static constexpr float kLargest = largest_code(kNorm);

  // Under L1 all codes are raised by 128. Under L2 a query's are negated, and for pmaddubsw raised
  // as well, which the rows' biases make up for. Then no pair of products is above 32,400.
#if defined(NEARKIN_AVX2)
  static constexpr int kQueryOffset = kL2 ? static_cast<int>(kLargest) : 128;
#else
  static constexpr int kQueryOffset = kL2 ? 0 : 128;
#endif
  static constexpr int kRowOffset = kL2 ? 0 : 128;

  static NEARKIN_INLINE WrappingShorts term(Bytes rows, Bytes query) {
    if constexpr (kL2) return pair_products(query, rows);
#if defined(NEARKIN_AVX2)
    return pair_products(lesser(rows, query), Bytes{} - 2);
#else
    const auto least = bits_as<WrappingShorts>(lesser(rows, query));
    return -2 * ((least & 0xff) + (least >> 8));
#endif
  }

  static NEARKIN_INLINE Floats add_power(Floats sums, Floats values) {
    return kL2 ? multiply_add(values, values, sums) : sums + magnitude(values);
  }
  static NEARKIN_INLINE float root(float sum) { return kL2 ? __builtin_sqrtf(sum) : sum; }

  static NEARKIN_INLINE Floats clamp(Floats steps) {
    return lesser(greater(steps, splat(-kLargest)), splat(kLargest));
  }

  // Encodes the rows of a panel, of which `count` are present. column(c, first) gives a vector of
  // their proxy coordinates. Returns the largest residual, before its root.
  template <class Column>
  static NEARKIN_INLINE Floats encode_panel(const Grid& grid, size_t count, Column column,
                                            uint8_t* panel) {
    using Narrow = Vector<uint16_t, kLanes>;
    const auto put = [&](size_t at, Ints values) NEARKIN_IN_PLACE {
      store(panel + at, __builtin_convertvector(values, Narrow));
    };
    const size_t columns = grid.columns;
    const float *const origin = grid.origin, inverse = grid.inverse_step;
    Floats most = {};
    for (size_t first = 0; first < kPanelUnit; first += kLanes) {
      const Ints present = lane_numbers() < static_cast<int32_t>(count - first);
      Floats residuals = {}, sums = {}, squares = {};
      const auto code = [&](size_t c) NEARKIN_IN_PLACE {
        const auto values = bits_as<Ints>((column(c, first) - origin[c]) * inverse);
        const Floats steps = clamp(bits_as<Floats>(values & present)), whole = nearest_whole(steps);
        residuals = add_power(residuals, steps - whole);
        sums += whole;
        squares = multiply_add(whole, whole, squares);
        return (__builtin_convertvector(whole, Ints) + kRowOffset) & 0xff;
      };
      for (size_t c = 0; c < columns; c += 2) {
        const Ints low = code(c), high = c + 1 < columns ? code(c + 1) : Ints{} + kRowOffset;
        put((1 + c / 2) * kPairBytes + 2 * first, low | high << 8);
      }
      const Ints sum = __builtin_convertvector(sums, Ints);
      const Ints bias =
          kL2 ? ((__builtin_convertvector(squares, Ints) + 1) >> 1) - kQueryOffset * sum
              : sum + static_cast<int32_t>(2 * grid.pairs * kRowOffset);
      put(2 * first, (bias - ((bias & 0xffff) == kAbsent)) | ~present);
      most = greater(most, residuals);
    }
    return most;
  }
};

// One query on a grid.
template <Norm kNorm>
struct GridQuery {
  using Sums = GridSums<kNorm>;

  int32_t start;  // its bias as a key, in both halves
  float margin;   // r(q) + r(x), and the errors before those
  float excess;   // how far it lies outside the cube

  // Writes its whole steps, up to a multiple of kLanes.
  NEARKIN_INLINE void place(const Grid& grid, const float* point, int32_t* codes) {
    Floats residuals = {}, excesses = {}, biases = {};
    for (size_t c = 0; c < grid.columns; c += kLanes) {
      const Floats free =
          (load<Floats>(point + c) - load<Floats>(grid.origin + c)) * grid.inverse_step;
      const Floats steps = Sums::clamp(free), whole = nearest_whole(steps);
      residuals = Sums::add_power(residuals, steps - whole);
      excesses = Sums::add_power(excesses, free - steps);
      biases = Sums::kL2 ? multiply_add(whole, whole, biases) : biases + whole;
      store(codes + c, __builtin_convertvector(whole, Ints));
    }
    const auto sum = static_cast<int32_t>(lane_sum(biases));
    const int32_t bias =
        Sums::kL2 ? sum >> 1 : sum + static_cast<int32_t>(2 * grid.pairs * Sums::kQueryOffset);
    start = static_cast<int32_t>(static_cast<uint16_t>(bias) * 0x10001u);
    margin = (Sums::root(lane_sum(residuals)) + grid.residual + grid.error) * kSumsUp;
    excess = Sums::root(lane_sum(excesses));
  }

  // Two of its columns as `term` takes them, in both halves.
  static NEARKIN_INLINE int32_t word(const int32_t* codes) {
    const auto byte = [](int32_t code) {
      return static_cast<uint8_t>(Sums::kQueryOffset + (Sums::kL2 ? -code : code));
    };
    return static_cast<int32_t>((byte(codes[0]) | byte(codes[1]) << 8) * 0x10001u);
  }

  // Proven: a row within this many steps has no larger key.
  NEARKIN_INLINE int limit(float steps) const {
    const float reach = (steps + margin) * kSumsUp;
    return static_cast<int>(
        lesser<float>(Sums::kL2 ? (reach * reach + 3) / 2 : reach + 1, kLargestKey));
  }

  static NEARKIN_INLINE float steps_of(int key) {
    return Sums::root(static_cast<float>(Sums::kL2 ? 2 * key + 1 : key));
  }

 private:
  // Above the roundings of a float32 sum over the columns, and of a few steps more.
  static constexpr float kSumsUp = 1 + 0x1p-14f;
};

}  // namespace
}  // namespace nearkin
