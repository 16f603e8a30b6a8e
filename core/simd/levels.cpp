#include "simd/kernels.hpp"

namespace nearkin {

extern const Kernels kernels_portable, kernels_avx2, kernels_neon;

const Kernels* simd_level(size_t rank) {
#if defined(NEARKIN_HAS_AVX2)
  const bool runs = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  if (runs && rank-- == 0) return &kernels_avx2;
#elif defined(NEARKIN_HAS_NEON)
  if (rank-- == 0) return &kernels_neon;
#endif
  return rank == 0 ? &kernels_portable : nullptr;
}

}  // namespace nearkin
