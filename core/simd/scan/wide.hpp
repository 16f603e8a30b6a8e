// The scan's widest vectors: two plain ones on AVX-512, and elsewhere one.
#pragma once

#include "simd/vector.hpp"

// Only the scan and the graph gain from AVX-512 and VNNI, so those levels have AVX2's other
// kernels.
#if defined(NEARKIN_AVX512)
#define NEARKIN_WIDE_LEVEL avx512
#elif defined(NEARKIN_AVXVNNI)
#define NEARKIN_WIDE_LEVEL avxvnni
#else
#define NEARKIN_WIDE_LEVEL inline NEARKIN_LEVEL
#endif

namespace nearkin {
namespace {

#if defined(NEARKIN_AVX512)
constexpr size_t kWideLanes = 16;
#else
constexpr size_t kWideLanes = kLanes;
#endif

using WideFloats = Vector<float, kWideLanes>;
using WideInts = Vector<int32_t, kWideLanes>;

NEARKIN_INLINE WideFloats splat_wide(float value) { return value - WideFloats{}; }

#if defined(NEARKIN_AVX512)
NEARKIN_INLINE WideFloats to_floats(WideInts v) { return __builtin_convertvector(v, WideFloats); }
NEARKIN_INLINE WideFloats multiply_add(WideFloats a, WideFloats b, WideFloats c) {
  return _mm512_fmadd_ps(a, b, c);
}
NEARKIN_INLINE WideFloats magnitude(WideFloats v) { return _mm512_abs_ps(v); }
NEARKIN_INLINE Ints fold(WideInts v) {
  Ints halves[2];
  store(halves, v);
  return halves[0] + halves[1];
}
#else
NEARKIN_INLINE Ints fold(Ints v) { return v; }
#endif

}  // namespace
}  // namespace nearkin
