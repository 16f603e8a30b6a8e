// A query as a tree's walks see it: its proxy point in one frame, and its gaps from rows.
//
// In a periodic box it also has an image, one period away on the other side of the origin. A
// row's wrapped gap in a column is the lesser of its gaps from the two.
#pragma once

#include "simd/metric/norms.hpp"

namespace nearkin {

inline namespace NEARKIN_LEVEL {
// Finds the nearest rows in double. `scratch` has room for kFanOut rows.
void search_from_afar(const Tree& tree, Task& task, Exact& exact, double* scratch);
}  // namespace NEARKIN_LEVEL

namespace {

struct ProxyQuery {
  float* point;
  float* image;  // null unless the box is periodic
};

// What a periodic box adds to the magnitude that a column's rounding follows, for a query's value.
//
// Moving a row or a query by a period, and the canonical formula's own wrapped difference, each err
// by 2^-53 of the period. Unless a value lies just below the upper wall, whatever is so moved or
// wrapped is above 2^-20 of the period, and those errors are lost in the float32 ones.
NEARKIN_INLINE double wall_size(const Dataset& data, const Frame& frame, size_t column,
                                double value) {
  const double period = frame.periods[column];
  const bool is_at_wall = greater(value, data.highest[column]) > period * (1 - 0x1p-20);
  return is_at_wall ? lesser(period * 0x1p-28 * frame.factor[column], 0x1p200) : 0;
}

// Writes the image, and returns in `sizes` the magnitudes that each column's rounding follows.
//
// Rows lie within half a period of the origin. So if a row's gap from the image is g and the query
// lies at q, the row's magnitude is at most g + |q| and the image's at most 2g + |q|. Their
// rounding is then that of a direct gap, and two more roundings of g, which kFloatUp and kFloatDown
// cover.
inline NEARKIN_APART void place_image(const Dataset& data, const Subtree& subtree,
                                      const double* exact, ProxyQuery query, double* sizes) {
  const Frame& frame = subtree.frame;
  for (size_t c = 0; c < data.rows.columns; ++c) {
    const double period = frame.periods[c] < kInfinity ? frame.periods[c] : 0;
    const double offset = shortest_offset(exact[c] - frame.origin[c], frame.periods[c]);
    query.image[c] = place_offset(offset - __builtin_copysign(period, offset), c, frame);
    sizes[c] = lesser<double>(magnitude(query.point[c]), subtree.largest[c]) +
               wall_size(data, frame, c, exact[c]);
  }
}

// Carries a query into the subtree's frame, and prepares its sums. `scratch` holds a row of
// doubles.
template <class Arithmetic>
NEARKIN_INLINE void place_query(const Task& task, const Subtree& subtree, const Exact& exact,
                                size_t columns, double* scratch, ProxyQuery query,
                                PoweredSum<Arithmetic>& reduced) {
  const Dataset& data = *task.data;
  if (data.metric.form == Form::cosine) {
    embed(data, subtree.frame, task.queries, exact.found.query, scratch, query.point);
  } else {
    place_in_frame(exact.point, columns, subtree.frame, query.point);
  }
  if (query.image) place_image(data, subtree, exact.point, query, scratch);
  const auto size_of = [&](size_t c) __attribute__((always_inline)) {
    return query.image ? scratch[c] : lesser<double>(magnitude(query.point[c]), subtree.largest[c]);
  };
  reduced.prepare_by(subtree.frame, size_of, columns,
                     columns > kMostFloatColumns ? kWholeRounding : 0);
}

// The differences of some rows' values in one column from the query, give or take their signs.
template <bool kWraps>
NEARKIN_INLINE Floats gaps(Floats values, ProxyQuery query, size_t column) {
  const Floats direct = values - query.point[column];
  if constexpr (!kWraps) return direct;
  return lesser(magnitude(direct), magnitude(values - query.image[column]));
}

// The most rows of a leaf that are measured at once.
constexpr size_t kSliceRows = 64;

template <class Coordinate>
struct Slice {
  const Coordinate* values;
  size_t stride;
  size_t size;
};

// Stores the sums of kQueries queries, up to a multiple of two vectors, and the least in each lane.
template <bool kWraps, size_t kQueries, class Arithmetic, class Coordinate>
NEARKIN_INLINE void measure_slice(Arithmetic powers, Slice<Coordinate> slice, size_t columns,
                                  const ProxyQuery (&queries)[kQueries], float (*to)[kSliceRows],
                                  Floats (&least)[kQueries]) {
  static_assert(2 * kVectorBytes <= kLeafOverrun && kSliceRows % (2 * kLanes) == 0);
  for (size_t q = 0; q < kQueries; ++q) least[q] = splat(kInfinity);
  for (size_t row = 0; row < slice.size; row += 2 * kLanes) {
    Floats sums[kQueries][2] = {};
    const Coordinate* column = slice.values + row;
    for (size_t c = 0; c < columns; ++c, column += slice.stride) {
      const Floats low = load_floats(column), high = load_floats(column + kLanes);
      NEARKIN_UNROLL
      for (size_t q = 0; q < kQueries; ++q) {
        sums[q][0] = powers.add(sums[q][0], gaps<kWraps>(low, queries[q], c));
        sums[q][1] = powers.add(sums[q][1], gaps<kWraps>(high, queries[q], c));
      }
    }
    // Lanes past the end read whatever follows. All ones is a NaN, which passes no test. It is made
    // by a shift, since GCC would turn a comparison into a slower blend.
    const auto left = static_cast<int32_t>(slice.size - row);
    NEARKIN_UNROLL
    for (size_t v = 0; v < 2; ++v) {
      const Ints absent = (left - 1 - static_cast<int32_t>(v * kLanes) - lane_numbers()) >> 31;
      NEARKIN_UNROLL
      for (size_t q = 0; q < kQueries; ++q) {
        const Floats sum = bits_as<Floats>(bits_as<Ints>(sums[q][v]) | absent);
        store(&to[q][row + v * kLanes], sum);
        least[q] = lesser_unless_nan(sum, least[q]);
      }
    }
  }
}

// Runs Walk<Arithmetic, kColumns>, where kColumns is the number of columns, or 0 to read it at run
// time.
template <template <class, size_t> class Walk>
void run_walk(const Tree& tree, size_t most_in_flight, Task& task) {
  with_powers(task.data->space, [&]<class Arithmetic>(Arithmetic powers) {
    if constexpr (kSpecialised && __is_same(Arithmetic, Powers<Norm::l2>)) {
      const size_t columns = task.queries.columns;
      if (columns == 2) return Walk<Arithmetic, 2>(tree, most_in_flight, task, powers).run();
      if (columns == 3) return Walk<Arithmetic, 3>(tree, most_in_flight, task, powers).run();
    }
    Walk<Arithmetic, 0>(tree, most_in_flight, task, powers).run();
  });
}

}  // namespace
}  // namespace nearkin
