#include "levels.hpp"

namespace nearkin {

namespace portable {
extern const Kernels kernels;
}
namespace avx2 {
extern const Kernels kernels;
}
namespace neon {
extern const Kernels kernels;
}

const std::vector<const Kernels*>& simd_levels() {
  static const std::vector<const Kernels*> levels = [] {
    std::vector<const Kernels*> found;
#if defined(NEARKIN_HAS_AVX2)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2")) {
      found.push_back(&avx2::kernels);
    }
#elif defined(NEARKIN_HAS_NEON)
    found.push_back(&neon::kernels);
#endif
    found.push_back(&portable::kernels);
    return found;
  }();
  return levels;
}

}  // namespace nearkin
