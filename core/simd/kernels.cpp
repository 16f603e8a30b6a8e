// Compiled once for each instruction set, with NEARKIN_LEVEL as its name.
#include "screen_floats.hpp"
#include "screen_l1.hpp"
#include "screen_l2.hpp"
#include "tree_search.hpp"

namespace nearkin {
namespace {

void encode(const Dataset& data, const Codes& codes, size_t begin, size_t end, Arena& arena) {
  if (data.space.norm == Norm::l1) return encode_l1(data, codes, begin, end, arena);
  if (codes.screen == Screen::shorts)
    return encode_l2<ShortProducts>(data, codes, begin, end, arena);
  encode_l2<ByteProducts>(data, codes, begin, end, arena);
}

void search_codes(const Job& job, const Codes& codes, Task& task) {
  switch (codes.screen) {
    case Screen::floats:
      return with_powers(job.data->space, [&](auto powers) {
        Scan(job, task, FloatScreen(job, codes.frame, task, powers)).run();
      });
    case Screen::bytes:
      if (job.data->space.norm == Norm::l1)
        return Scan(job, task, L1Screen(job, codes, task)).run();
      return Scan(job, task, L2Screen<ByteProducts, false>(job, codes, task)).run();
    case Screen::shorts:
      return Scan(job, task, L2Screen<ShortProducts, false>(job, codes, task)).run();
    case Screen::projected:
      return Scan(job, task, L2Screen<ByteProducts, true>(job, codes, task)).run();
  }
}

}  // namespace

#define NEARKIN_TEXT(name) #name
#define NEARKIN_NAME(name) NEARKIN_TEXT(name)

namespace NEARKIN_LEVEL {
extern const DistanceKernels distances;
extern const Kernels kernels;
const Kernels kernels = {
    NEARKIN_NAME(NEARKIN_LEVEL),
    &distances,
    normalise,
    embed,
    farthest,
    multiply,
    encode,
    search_directly,
    search_tree,
    search_codes,
};
}  // namespace NEARKIN_LEVEL

}  // namespace nearkin
