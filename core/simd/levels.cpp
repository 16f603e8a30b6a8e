#include "simd/kernels.hpp"

#if defined(NEARKIN_HAS_AVX2)
#include <cpuid.h>
#endif

namespace nearkin {

extern const Kernels kernels_portable, kernels_avx2, kernels_neon;

#if defined(NEARKIN_HAS_AVX512)
namespace avx512 {
Multiply multiply;
Encode encode;
SearchCodes search_codes;
}  // namespace avx512

static const Kernels kernels_avx512 = [] {
  Kernels kernels = kernels_avx2;
  kernels.name = "avx512";
  kernels.multiply = avx512::multiply;
  kernels.encode = avx512::encode;
  kernels.search_codes = avx512::search_codes;
  return kernels;
}();
#endif

#if defined(NEARKIN_HAS_AVX2)
// How many of AVX2 and AVX-512 this CPU runs. It is asked itself, since not every compiler's
// runtime has what __builtin_cpu_supports needs.
static size_t x86_levels() {
  const auto has = [](unsigned bits, unsigned all) { return (bits & all) == all; };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT)) {
    return 0;
  }
  // The system must also save the whole of the vector registers when it switches threads.
  constexpr unsigned kSaves256 = 0b110, kSaves512 = 0b11100110;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!has(saved, kSaves256) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
      !has(b, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return 0;
  }
  return 1 + (has(saved, kSaves512) && has(c, bit_AVX512VNNI) &&
              has(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL));
}
#endif

const Kernels* simd_level(size_t rank) {
#if defined(NEARKIN_HAS_AVX2)
  static const size_t levels = x86_levels();  // A virtual machine takes microseconds to answer.
#if defined(NEARKIN_HAS_AVX512)
  if (levels >= 2 && rank-- == 0) return &kernels_avx512;
#endif
  if (levels >= 1 && rank-- == 0) return &kernels_avx2;
#elif defined(NEARKIN_HAS_NEON)
  if (rank-- == 0) return &kernels_neon;
#endif
  return rank == 0 ? &kernels_portable : nullptr;
}

}  // namespace nearkin
