#include "simd/metric/embed.hpp"
#include "simd/scan/multiply.hpp"

#define NEARKIN_TABLE(level)                                                                       \
  extern const Kernels kernels_##level = {#level,       normalise,   embed,           farthest,    \
                                          multiply,     encode,      search_directly, search_tree, \
                                          search_codes, scan_formula}
#define NEARKIN_TABLE_OF(level) NEARKIN_TABLE(level)

namespace nearkin {
inline namespace NEARKIN_LEVEL {
// Each engine has a unit of its own.
SearchDirectly search_directly;
ScanFormula scan_formula;
Farthest farthest;
SearchTree search_tree;
Encode encode;
SearchCodes search_codes;
}  // namespace NEARKIN_LEVEL

NEARKIN_TABLE_OF(NEARKIN_LEVEL);

}  // namespace nearkin
