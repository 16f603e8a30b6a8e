#include "simd/kernels.hpp"

#if defined(NEARKIN_HAS_AVX2)
#include <cpuid.h>
#endif

namespace nearkin {

extern const Kernels kernels_portable, kernels_avx2, kernels_neon;

#if defined(NEARKIN_HAS_AVX2)
namespace avxvnni {
Multiply multiply;
Encode encode;
SearchCodes search_codes;
extern const GraphKernels graph_kernels;
}  // namespace avxvnni
namespace avx512 {
Multiply multiply;
Encode encode;
SearchCodes search_codes;
extern const GraphKernels graph_kernels;
}  // namespace avx512

// AVX2's kernels, with another level's scan and graph.
static Kernels with_scan(const char* name, Multiply* multiply, Encode* encode,
                         SearchCodes* search_codes, const GraphKernels& graph) {
  Kernels kernels = kernels_avx2;
  kernels.name = name;
  kernels.multiply = multiply;
  kernels.encode = encode;
  kernels.search_codes = search_codes;
  kernels.graph = &graph;
  return kernels;
}
static const Kernels kernels_avxvnni = with_scan("avxvnni", avxvnni::multiply, avxvnni::encode,
                                                 avxvnni::search_codes, avxvnni::graph_kernels);
static const Kernels kernels_avx512 = with_scan("avx512", avx512::multiply, avx512::encode,
                                                avx512::search_codes, avx512::graph_kernels);

struct X86Levels {
  bool avx2, avxvnni, avx512;
};

// The levels that this CPU runs. It is asked itself, since not every compiler's runtime has what
// __builtin_cpu_supports needs.
static X86Levels x86_levels() {
  const auto has = [](unsigned bits, unsigned all) { return (bits & all) == all; };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT)) {
    return {};
  }
  // The system must also save the whole of the vector registers when it switches threads.
  constexpr unsigned kSaves256 = 0b110, kSaves512 = 0b11100110;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!has(saved, kSaves256) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
      !has(b, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return {};
  }
  const bool has_512 = has(saved, kSaves512) && has(c, bit_AVX512VNNI) &&
                       has(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
  const bool has_vnni = a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && has(a, bit_AVXVNNI);
  return {true, has_vnni, has_512};
}
#endif

const Kernels* simd_level(size_t rank) {
#if defined(NEARKIN_HAS_AVX2)
  static const X86Levels levels = x86_levels();  // A virtual machine takes microseconds to answer.
  if (levels.avx512 && rank-- == 0) return &kernels_avx512;
  if (levels.avxvnni && rank-- == 0) return &kernels_avxvnni;
  if (levels.avx2 && rank-- == 0) return &kernels_avx2;
#elif defined(NEARKIN_HAS_NEON)
  if (rank-- == 0) return &kernels_neon;
#endif
  return rank == 0 ? &kernels_portable : nullptr;
}

}  // namespace nearkin
