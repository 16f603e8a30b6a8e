// The scan, with each of its screens.
#include "simd/scan/packets.hpp"
#include "simd/scan/screen_floats.hpp"
#include "simd/scan/screen_inner.hpp"
#include "simd/scan/screen_l1.hpp"
#include "simd/scan/screen_projected.hpp"

namespace nearkin::NEARKIN_WIDE_LEVEL {

void multiply(Strided left, const float* right, size_t rows, size_t inner, size_t columns,
              float* product) {
  multiply_strips(left, right, rows, inner, columns, product);
}

void encode(const Dataset& data, const Codes& codes, size_t begin, size_t end, Arena& arena) {
  if (data.space.norm == Norm::l1) return encode_l1(data, codes, begin, end, arena);
  const bool shorts = codes.screen == Screen::shorts;
  (shorts ? encode_l2<ShortProducts> : encode_l2<ByteProducts>)(data, codes, begin, end, arena);
}

void search_codes(const Codes& codes, Task& task) {
  if (task.data->metric.form == Form::inner) {
    if (codes.screen == Screen::bytes)
      return Scan(task, InnerScreen<ByteProducts>(codes, task)).run();
    return Scan(task, InnerScreen<ShortProducts>(codes, task)).run();
  }
  switch (codes.screen) {
    case Screen::floats:
      if (scans_in_packets(task, *task.data)) return PacketScan(codes.frame, task).run();
      return with_powers(task.data->space, [&](auto powers) {
        Scan(task, FloatScreen(codes.frame, task, powers)).run();
      });
    case Screen::bytes:
      if (task.data->space.norm == Norm::l1) return Scan(task, L1Screen(codes, task)).run();
      if (codes.dominant.count == 0) return Scan(task, L2Screen<ByteProducts>(codes, task)).run();
      return Scan(task, L2Screen<ByteProducts, Besides::dominant_columns>(codes, task)).run();
    case Screen::shorts:
      return Scan(task, L2Screen<ShortProducts>(codes, task)).run();
    case Screen::projected:
      return Scan(task, ProjectedScreen(codes, task), codes.clusters.groups != nullptr).run();
    case Screen::products:
      refuse("products have a scan of their own");
  }
}

}  // namespace nearkin::NEARKIN_WIDE_LEVEL
