// Vectors of bytes and of 16-bit numbers.
#pragma once

#include "simd/vector.hpp"

namespace nearkin {
namespace {

using Shorts = Vector<int16_t, 2 * kLanes>;
using WrappingShorts = Vector<uint16_t, 2 * kLanes>;
using WrappingInts = Vector<uint32_t, kLanes>;
using Bytes = Vector<uint8_t, 4 * kLanes>;

// The signed low and high halves of each lane.
NEARKIN_INLINE Ints low_halves(Ints v) {
  return bits_as<Ints>(bits_as<WrappingInts>(v) << 16) >> 16;
}
NEARKIN_INLINE Ints high_halves(Ints v) { return v >> 16; }

#if defined(NEARKIN_AVX2)

// The products of bytes, added in pairs, which must fit 16 bits. Those of `b` are signed. Those of
// `a` are unsigned here, and signed at the other levels.
NEARKIN_INLINE WrappingShorts pair_products(Bytes a, Bytes b) {
  return bits_as<WrappingShorts>(_mm256_maddubs_epi16(bits_as<__m256i>(a), bits_as<__m256i>(b)));
}
NEARKIN_INLINE Ints pair_sums(Shorts v) {
  return bits_as<Ints>(_mm256_madd_epi16(bits_as<__m256i>(v), _mm256_set1_epi16(1)));
}
// Of numbers that aren't negative.
NEARKIN_INLINE Shorts saturated_sum(Shorts a, Shorts b) {
  return bits_as<Shorts>(_mm256_adds_epi16(bits_as<__m256i>(a), bits_as<__m256i>(b)));
}
// a - b, or 0.
NEARKIN_INLINE Bytes excess_over(Bytes a, Bytes b) {
  return bits_as<Bytes>(_mm256_subs_epu8(bits_as<__m256i>(a), bits_as<__m256i>(b)));
}

NEARKIN_INLINE uint16_t least_short(WrappingShorts v) {
  const auto all = bits_as<__m256i>(v);
  const __m128i half = _mm_min_epu16(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
  return static_cast<uint16_t>(_mm_cvtsi128_si32(_mm_minpos_epu16(half)));
}

// These take two comparisons.
NEARKIN_INLINE size_t count_short_lanes(Shorts low, Shorts high) {
  const __m256i bytes = _mm256_packs_epi16(bits_as<__m256i>(low), bits_as<__m256i>(high));
  return count_lanes(static_cast<unsigned>(_mm256_movemask_epi8(bytes)));
}
NEARKIN_INLINE unsigned short_lane_bits(Shorts low, Shorts high) {
  const __m256i bytes = _mm256_packs_epi16(bits_as<__m256i>(low), bits_as<__m256i>(high));
  return static_cast<unsigned>(_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xd8)));
}

#else

NEARKIN_INLINE Ints pair_sums(Shorts v) {
  return low_halves(bits_as<Ints>(v)) + high_halves(bits_as<Ints>(v));
}
NEARKIN_INLINE Shorts saturated_sum(Shorts a, Shorts b) { return a + lesser(b, INT16_MAX - a); }
NEARKIN_INLINE Bytes excess_over(Bytes a, Bytes b) { return greater(a, b) - b; }

#if defined(NEARKIN_NEON)
NEARKIN_INLINE WrappingShorts pair_products(Bytes a, Bytes b) {
  const auto x = bits_as<int8x16_t>(a), y = bits_as<int8x16_t>(b);
  return bits_as<WrappingShorts>(
      vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y)));
}
NEARKIN_INLINE int short_lane_sum(Shorts v) { return vaddvq_s16(v); }
NEARKIN_INLINE uint16_t least_short(WrappingShorts v) { return vminvq_u16(v); }
#else
NEARKIN_INLINE WrappingShorts pair_products(Bytes a, Bytes b) {
  const auto low = [](Bytes v) { return bits_as<Shorts>(bits_as<WrappingShorts>(v) << 8) >> 8; };
  const auto high = [](Bytes v) { return bits_as<Shorts>(v) >> 8; };
  return bits_as<WrappingShorts>(low(a) * low(b) + high(a) * high(b));
}
NEARKIN_INLINE int short_lane_sum(Shorts v) { return lane_sum(pair_sums(v)); }
NEARKIN_INLINE uint16_t least_short(WrappingShorts v) {
  const auto pairs = bits_as<WrappingInts>(v);
  return static_cast<uint16_t>(lane_least(lesser(pairs & 0xffff, pairs >> 16)));
}
#endif

NEARKIN_INLINE size_t count_short_lanes(Shorts low, Shorts high) {
  return static_cast<size_t>(-short_lane_sum(low + high));
}
NEARKIN_INLINE unsigned short_lane_bits(Shorts low, Shorts high) {
  const Shorts bits = {1, 2, 4, 8, 16, 32, 64, 128};
  return static_cast<unsigned>(short_lane_sum(low & bits) | short_lane_sum(high & bits) << 8);
}

#endif

}  // namespace
}  // namespace nearkin
