// The vector types, and the few operations that need an instruction set's own intrinsics.
//
// Code under simd/ is compiled once for each level, and has internal linkage or is in that level's
// namespace. It uses no std:: template and no vector constant at namespace scope, either of which
// could carry one level's instructions into code that runs on a CPU without them.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "support/rounding.hpp"

// Two levels are AVX2 with VNNI's integer dot products. AVX-512 also has wider register tiles,
// whose vectors scan/wide.hpp has.
#if defined(NEARKIN_AVX512) || defined(NEARKIN_AVXVNNI)
#define NEARKIN_AVX2
#define NEARKIN_VNNI
#endif

#if defined(NEARKIN_AVX2)
#include <immintrin.h>
#elif defined(NEARKIN_NEON)
#include <arm_neon.h>
#endif

#define NEARKIN_INLINE inline __attribute__((always_inline))
#define NEARKIN_IN_PLACE __attribute__((always_inline))  // for a lambda
#define NEARKIN_APART __attribute__((noinline))
#if defined(__SANITIZE_ADDRESS__)  // Unrolled and instrumented, the kernels take minutes to build.
#define NEARKIN_UNROLL
#else
#define NEARKIN_UNROLL _Pragma("GCC unroll 16")
#endif

namespace nearkin {
namespace {

#if defined(NEARKIN_AVX2)
constexpr size_t kLanes = 8;
#else
constexpr size_t kLanes = 4;
#endif
constexpr size_t kDoubleLanes = kLanes / 2;
constexpr size_t kVectorBytes = 4 * kLanes;
static_assert(kLanes < 32, "a set of lanes is the bits of an unsigned");

// The portable level is a fallback, and has fewer special cases of a kernel: they cost build time.
#if defined(NEARKIN_PORTABLE)
constexpr bool kSpecialised = false;
#else
constexpr bool kSpecialised = true;
#endif

template <class T, size_t Count>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Count * sizeof(T))));
};
template <class T, size_t Count>
using Vector = typename VectorOf<T, Count>::Type;

using Floats = Vector<float, kLanes>;
using Ints = Vector<int32_t, kLanes>;
using Doubles = Vector<double, kDoubleLanes>;
using Longs = Vector<int64_t, kDoubleLanes>;

template <class V>
NEARKIN_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
NEARKIN_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class To, class From>
NEARKIN_INLINE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

NEARKIN_INLINE Floats splat(float value) { return value - Floats{}; }
NEARKIN_INLINE Doubles splat(double value) { return value - Doubles{}; }
NEARKIN_INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }

NEARKIN_INLINE Ints lane_numbers() {
  static constexpr int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  static_assert(sizeof numbers >= sizeof(Ints));
  return load<Ints>(numbers);
}

template <class V>
NEARKIN_INLINE V lesser(V a, V b) {
  return a < b ? a : b;
}

template <class V>
NEARKIN_INLINE V greater(V a, V b) {
  return a > b ? a : b;
}

NEARKIN_INLINE double magnitude(double value) { return __builtin_fabs(value); }
NEARKIN_INLINE Floats magnitude(Floats v) { return bits_as<Floats>(bits_as<Ints>(v) & INT32_MAX); }
NEARKIN_INLINE Doubles magnitude(Doubles v) {
  return bits_as<Doubles>(bits_as<Longs>(v) & INT64_MAX);
}
NEARKIN_INLINE double square_root(double value) { return __builtin_sqrt(value); }

#if defined(NEARKIN_AVX2)

NEARKIN_INLINE Floats lesser(Floats a, Floats b) { return _mm256_min_ps(a, b); }
NEARKIN_INLINE Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
NEARKIN_INLINE Doubles lesser(Doubles a, Doubles b) { return _mm256_min_pd(a, b); }
NEARKIN_INLINE Doubles greater(Doubles a, Doubles b) { return _mm256_max_pd(a, b); }
NEARKIN_INLINE Floats square_root(Floats value) { return _mm256_sqrt_ps(value); }
NEARKIN_INLINE Doubles square_root(Doubles value) { return _mm256_sqrt_pd(value); }

// Fused or not, as the level has it. Only bounds use it, and they allow for either.
NEARKIN_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}

NEARKIN_INLINE Doubles load_doubles(const float* from) {
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
}
NEARKIN_INLINE Doubles load_doubles(const uint8_t* from) {
  return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(load<int32_t>(from))));
}
NEARKIN_INLINE Floats load_floats(const int16_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(load<__m128i>(from)));
}

// One bit for each lane of a comparison.
NEARKIN_INLINE unsigned lane_bits(Ints mask) {
  return static_cast<unsigned>(_mm256_movemask_ps(bits_as<__m256>(mask)));
}
NEARKIN_INLINE unsigned double_lane_bits(Longs mask) {
  return static_cast<unsigned>(_mm256_movemask_pd(bits_as<__m256d>(mask)));
}
NEARKIN_INLINE size_t count_lanes(unsigned bits) {
  return static_cast<size_t>(__builtin_popcount(bits));
}

#if defined(NEARKIN_AVX512)
// Stores the chosen lanes side by side. It writes a whole vector.
template <class V>
NEARKIN_INLINE void store_chosen(void* to, V values, unsigned bits) {
  store(to, _mm256_maskz_compress_epi32(static_cast<__mmask8>(bits), bits_as<__m256i>(values)));
}
#else
// For each set of lanes, their numbers in order, a byte each.
struct LaneLists {
  uint64_t of[256] = {};
  constexpr LaneLists() {
    for (unsigned bits = 0; bits < 256; ++bits) {
      for (unsigned lane = 8; lane-- > 0;) {
        if (bits >> lane & 1) of[bits] = of[bits] << 8 | lane;
      }
    }
  }
};
constexpr LaneLists kLaneLists;

// Stores the chosen lanes side by side. It may write a whole vector.
template <class V>
NEARKIN_INLINE void store_chosen(void* to, V values, unsigned bits) {
  const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(&kLaneLists.of[bits]));
  store(to, _mm256_permutevar8x32_epi32(bits_as<__m256i>(values), order));
}
#endif

// Moves each lane up by one, with 0 coming in.
NEARKIN_INLINE Floats shift_lanes(Floats values) {
  const __m256i all = bits_as<__m256i>(values);
  return bits_as<Floats>(_mm256_alignr_epi8(all, _mm256_permute2x128_si256(all, all, 0x08), 12));
}

// Combines all lanes, and leaves the result in each.
template <class V, class Combine>
NEARKIN_INLINE V across_lanes(V values, Combine combine) {
  const __m256i all = bits_as<__m256i>(values);
  values = combine(values, bits_as<V>(_mm256_permute2x128_si256(all, all, 1)));
  values = combine(values, bits_as<V>(_mm256_shuffle_epi32(bits_as<__m256i>(values), 0x4e)));
  return combine(values, bits_as<V>(_mm256_shuffle_epi32(bits_as<__m256i>(values), 0xb1)));
}

#else

static_assert(kLanes == 4, "a wider level needs its own version of what follows");

template <class V>
NEARKIN_INLINE V roots_of_lanes(V values) {
  for (size_t lane = 0; lane < sizeof values / sizeof values[0]; ++lane) {
    values[lane] = sizeof values[0] == 4 ? __builtin_sqrtf(static_cast<float>(values[lane]))
                                         : __builtin_sqrt(values[lane]);
  }
  return values;
}
NEARKIN_INLINE Floats square_root(Floats value) { return roots_of_lanes(value); }
NEARKIN_INLINE Doubles square_root(Doubles value) { return roots_of_lanes(value); }

template <class T>
NEARKIN_INLINE Doubles load_doubles(const T* from) {
  return Doubles{static_cast<double>(from[0]), static_cast<double>(from[1])};
}
template <class T>
NEARKIN_INLINE Floats load_floats(const T* from) {
  return to_floats(__builtin_convertvector(load<Vector<T, kLanes> >(from), Ints));
}

NEARKIN_INLINE unsigned double_lane_bits(Longs mask) {
  return static_cast<unsigned>((mask[0] & 1) | (mask[1] & 2));
}
NEARKIN_INLINE size_t count_lanes(unsigned bits) { return 0x4332322132212110 >> 4 * bits & 7; }

template <class V>
NEARKIN_INLINE void store_chosen(void* to, V values, unsigned bits) {
  char* next = static_cast<char*>(to);
  NEARKIN_UNROLL
  for (size_t lane = 0; lane < kLanes; ++lane) {
    store(next, values[lane]);
    next += sizeof values[0] * (bits >> lane & 1);
  }
}

NEARKIN_INLINE Floats shift_lanes(Floats v) { return Floats{0, v[0], v[1], v[2]}; }

template <class V, class Combine>
NEARKIN_INLINE V across_lanes(V v, Combine combine) {
  v = combine(v, V{v[2], v[3], v[0], v[1]});
  return combine(v, V{v[1], v[0], v[3], v[2]});
}

#if defined(NEARKIN_NEON)
NEARKIN_INLINE Floats lesser(Floats a, Floats b) { return vminq_f32(a, b); }
NEARKIN_INLINE Floats greater(Floats a, Floats b) { return vmaxq_f32(a, b); }
NEARKIN_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
NEARKIN_INLINE unsigned lane_bits(Ints mask) {
  return static_cast<unsigned>(vaddvq_s32(mask & Ints{1, 2, 4, 8}));
}
#else
NEARKIN_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
NEARKIN_INLINE unsigned lane_bits(Ints mask) {
  const auto either = [](Ints a, Ints b) { return a | b; };
  return static_cast<unsigned>(across_lanes(mask & Ints{1, 2, 4, 8}, either)[0]);
}
#endif

#endif

// b, if a is NaN.
NEARKIN_INLINE Floats lesser_unless_nan(Floats a, Floats b) {
#if defined(NEARKIN_NEON)
  return vminnmq_f32(a, b);
#else
  return lesser(a, b);
#endif
}

NEARKIN_INLINE Doubles load_doubles(const double* from) { return load<Doubles>(from); }
NEARKIN_INLINE Floats load_floats(const float* from) { return load<Floats>(from); }

template <class V>
NEARKIN_INLINE auto lane_sum(V values) {
  return across_lanes(values, [](V a, V b) { return a + b; })[0];
}
// Lane i is the sum of the lanes of vector i.
NEARKIN_INLINE Floats sum_each(const Floats (&v)[kLanes]) {
#if defined(NEARKIN_AVX2)
  const auto four = [](const Floats* each) NEARKIN_IN_PLACE {
    return _mm256_hadd_ps(_mm256_hadd_ps(each[0], each[1]), _mm256_hadd_ps(each[2], each[3]));
  };
  const __m256 low = four(v), high = four(v + 4);
  return _mm256_permute2f128_ps(low, high, 0x20) + _mm256_permute2f128_ps(low, high, 0x31);
#else
  const auto pairs = [](Floats a, Floats b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  };
  return pairs(pairs(v[0], v[1]), pairs(v[2], v[3]));
#endif
}
// Lane i of vector j becomes the j-th of the i-th four.
NEARKIN_INLINE void turn_fours(const Vector<float, 4> (&fours)[kLanes], Floats (&turned)[4]) {
#if defined(NEARKIN_AVX2)
  const auto line = [&](size_t i)
                        NEARKIN_IN_PLACE { return _mm256_set_m128(fours[i + 4], fours[i]); };
  const auto low = [](Floats a, Floats b) NEARKIN_IN_PLACE { return _mm256_unpacklo_ps(a, b); };
  const auto high = [](Floats a, Floats b) NEARKIN_IN_PLACE { return _mm256_unpackhi_ps(a, b); };
#else
  const auto line = [&](size_t i) { return fours[i]; };
  const auto low = [](Floats a, Floats b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Floats a, Floats b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
#endif
  const Floats even[] = {low(line(0), line(2)), high(line(0), line(2))};
  const Floats odd[] = {low(line(1), line(3)), high(line(1), line(3))};
  for (size_t half = 0; half < 2; ++half) {
    turned[2 * half] = low(even[half], odd[half]);
    turned[2 * half + 1] = high(even[half], odd[half]);
  }
}
template <class V>
NEARKIN_INLINE auto lane_least(V values) {
  return across_lanes(values, [](V a, V b) { return lesser(a, b); })[0];
}
template <class V>
NEARKIN_INLINE auto lane_most(V values) {
  return across_lanes(values, [](V a, V b) { return greater(a, b); })[0];
}

// The bits of the lanes that hold items when `left` items remain.
NEARKIN_INLINE unsigned first_lanes(size_t left) { return (1u << lesser(left, kLanes)) - 1; }

NEARKIN_INLINE void prefetch(const void* from, size_t bytes) {
  const char* const first = static_cast<const char*>(from);
  __builtin_prefetch(first);
  for (size_t at = 64; at < bytes; at += 64) __builtin_prefetch(first + at);
  __builtin_prefetch(first + bytes - 1);
}

}  // namespace
}  // namespace nearkin
