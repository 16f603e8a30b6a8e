#include "bindings.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "../levels.hpp"
#include "formulas.hpp"
#include "inverted.hpp"
#include "question.hpp"

namespace nearkin {
namespace {

using namespace nb::literals;
using Ids = Array<const int64_t, 1>;
using Values = Array<const double, 1>;

// k (or 0), the radii (or none), whether only to count, whether to sort by rank, the mask, the
// threads, and the most bytes.
using Asked = std::tuple<size_t, std::optional<Values>, bool, bool,
                         std::optional<Array<const bool, 1>>, size_t, int64_t>;

// Row starts, columns, values (one a line) and the number of columns.
using Compressed = std::tuple<Ids, Array<const int32_t, 1>, Rows, size_t>;

constexpr size_t kQueriesSharingRows = 240;  // a block of rows is laid out once for all of them
constexpr size_t kQueriesApart = 64;

template <class T>
struct NewArray {
  nb::object object;
  T* data;

  NewArray(const char* type, nb::handle shape, const char* maker = "empty")
      : object(nb::module_::import_("numpy").attr(maker)(shape, type)),
        data(nb::cast<nb::ndarray<T>>(object).data()) {}
};

// Returns (distances, rows) for the nearest k, the counts, or (distances, rows, offsets).
nb::object respond(const Asked& asked, const Extent& extent, const Sweeper& sweeper) {
  const auto [k, radii, counting, by_rank, mask, threads, most_bytes] = asked;
  require(radii ? k == 0 && radii->size() == extent.queries : k > 0, "k, or one radius a query");
  require(extent.rows < kNoRow && (!mask || mask->size() == extent.rows), "one mask entry a row");
  const Goal goal = !radii ? Goal::nearest : counting ? Goal::count : Goal::within;
  const Question question = {goal, k, radii ? radii->data() : nullptr,
                             mask ? reinterpret_cast<const uint8_t*>(mask->data()) : nullptr};
  const auto run = [&, size = threads](Output& output) {
    in_team(size, [&](Team& team) { answer(question, extent, sweeper, output, team); });
  };

  if (goal == Goal::nearest) {
    const nb::tuple shape = nb::make_tuple(extent.queries, k);
    const NewArray<double> distances("float64", shape);
    const NewArray<int64_t> ids("int64", shape);
    Output output(k, distances.data, ids.data, nullptr, INT64_MAX);
    run(output);
    return nb::make_tuple(distances.object, ids.object);
  }
  const NewArray<int64_t> sizes("int64", nb::int_(extent.queries + !counting), "zeros");
  Output output(0, nullptr, nullptr, sizes.data, most_bytes);
  run(output);
  if (counting) return sizes.object;
  const int64_t total = sizes.data[extent.queries];
  if (total * int64_t{sizeof(double) + sizeof(int64_t)} > output.budget()) throw std::bad_alloc();
  const NewArray<double> distances("float64", nb::int_(total));
  const NewArray<int64_t> ids("int64", nb::int_(total));
  in_team(threads, [&, sorted = by_rank](Team& team) {
    output.write_ragged(distances.data, ids.data, sorted, team);
  });
  return nb::make_tuple(distances.object, ids.object, sizes.object);
}

Extent shared_extent(const Matrix& rows, const Matrix& queries) {
  constexpr size_t kValuesInFlight = size_t{1} << 20;
  require(rows.columns > 0 && rows.columns == queries.columns, "columns differ");
  return {queries.rows, rows.rows,
          std::min(kQueriesSharingRows, 1 + kValuesInFlight / rows.columns), true};
}

nb::object search_columns(const Asked& asked, ColumnMetric metric, const Rows& rows,
                          const Rows& queries, size_t level) {
  const Matrix held = as_matrix(rows), points = as_matrix(queries);
  const DistanceKernels& kernels = *simd_levels().at(level)->distances;
  return respond(asked, shared_extent(held, points),
                 [&](const Sweep& sweep) { kernels.sweep_columns(metric, held, points, sweep); });
}

nb::object search_nan(const Asked& asked, const Values& origin, double scale, bool squared,
                      const Rows& rows, const Rows& queries, size_t level) {
  const Matrix held = as_matrix(rows), points = as_matrix(queries);
  require(origin.size() == held.columns, "one origin a column");
  const DistanceKernels& kernels = *simd_levels().at(level)->distances;
  const NanFrame frame = {origin.data(), std::clamp(scale, 0x1p-900, 0x1p900), squared};
  return respond(asked, shared_extent(held, points),
                 [&](const Sweep& sweep) { kernels.sweep_nan(frame, held, points, sweep); });
}

nb::object search_bits(const Asked& asked, BitMetric metric, const Rows& rows, const Rows& queries,
                       size_t columns, size_t level) {
  const Matrix held = as_matrix(rows), points = as_matrix(queries);
  require(held.element == Element::uint8 && points.element == Element::uint8 &&
              held.columns % 8 == 0 && held.columns <= INT32_MAX / 8,
          "rows must be whole words of bits");
  const DistanceKernels& kernels = *simd_levels().at(level)->distances;
  return respond(asked, shared_extent(held, points), [&](const Sweep& sweep) {
    kernels.sweep_bits(metric, held, points, columns, sweep);
  });
}

nb::object search_table(const Asked& asked, const Rows& distances) {
  const Matrix table = as_matrix(distances);
  return respond(asked, {table.rows, table.columns, kQueriesApart, true}, [&](const Sweep& sweep) {
    with_values(table, [&](auto* values) {
      for (size_t q = 0; q < sweep.count; ++q) {
        const auto* const line = values + (sweep.first + q) * table.columns;
        for (size_t row = sweep.begin; row < sweep.end; ++row) {
          if (allows(sweep, row)) offer(sweep.found[q], {line[row] + 0.0, static_cast<RowId>(row)});
        }
        check_in(*sweep.team);
      }
    });
  });
}

void require_offsets(const Ids& offsets, size_t size) {
  const int64_t *const first = offsets.data(), *const end = first + offsets.size();
  require(first < end && *first == 0 && std::is_sorted(first, end) &&
              static_cast<size_t>(end[-1]) == size,
          "bad offsets");
}

template <class T>
void require_below(const Array<const T, 1>& positions, size_t end) {
  const auto fits = [&](T position) { return static_cast<size_t>(position) < end; };
  require(std::all_of(positions.data(), positions.data() + positions.size(), fits),
          "no such row or column");
}

nb::object search_lists(const Asked& asked, const Values& distances, const Ids& ids,
                        const Ids& offsets, size_t rows) {
  require(distances.size() == ids.size(), "one distance an id");
  require_offsets(offsets, ids.size());
  require_below(ids, rows);
  return respond(asked, {offsets.size() - 1, rows, kQueriesApart, false}, [&](const Sweep& sweep) {
    for (size_t q = 0; q < sweep.count; ++q) {
      for (int64_t at = offsets(sweep.first + q); at < offsets(sweep.first + q + 1); ++at) {
        const auto row = static_cast<size_t>(ids(at));
        if (!allows(sweep, row)) continue;
        offer(sweep.found[q], {distances(at) + 0.0, static_cast<RowId>(row)});
      }
    }
  });
}

void measure_lists(const Rows& rows, const Rows& queries, const Ids& ids, const Ids& offsets,
                   const std::optional<Array<const double, 2>>& whitener,
                   const Array<double, 1>& distances, size_t threads) {
  constexpr size_t kStepsPerTask = size_t{1} << 18, kStepsPerPair = 128, kAhead = 8;
  const Matrix held = as_matrix(rows), points = as_matrix(queries);
  const size_t columns = held.columns, rank = whitener ? whitener->shape(1) : 1;
  require(points.columns == columns && columns == (whitener ? whitener->shape(0) : 2) && rank > 0 &&
              offsets.size() == points.rows + 1 && distances.size() == ids.size(),
          "shapes differ");
  require_offsets(offsets, ids.size());
  require_below(ids, held.rows);
  const auto measure = [&](auto formula, size_t begin, size_t end) {
    std::vector<double> row(columns), query(columns);
    const int64_t* const starts = offsets.data();
    for (size_t at = begin; at < end;) {
      const int64_t* const next =
          std::upper_bound(starts, starts + points.rows, static_cast<int64_t>(at));
      widen_row(points, static_cast<size_t>(next - starts) - 1, query.data());
      for (; at < std::min(end, static_cast<size_t>(*next)); ++at) {
        if (at + kAhead < end)
          __builtin_prefetch(row_address(held, static_cast<size_t>(ids(at + kAhead))));
        widen_row(held, static_cast<size_t>(ids(at)), row.data());
        distances(at) = formula(row.data(), query.data());
      }
    }
  };
  const size_t grain = 1 + kStepsPerTask / (kStepsPerPair + columns * rank);
  in_team(threads, [&](Team& team) {
    team.for_each(ids.size(), grain, [&](size_t begin, size_t end) {
      if (!whitener) return measure(haversine, begin, end);
      measure(Mahalanobis({whitener->data(), columns, rank, Element::float64}), begin, end);
    });
  });
}

void centre_rows(const Rows& rows, const Array<double, 2>& centred, size_t threads) {
  constexpr size_t kValuesPerTask = size_t{1} << 16;
  const Matrix matrix = as_matrix(rows);
  require(matrix.columns > 0 && centred.size() == rows.size(), "shapes differ");
  in_team(threads, [&](Team& team) {
    team.for_each(matrix.rows, 1 + kValuesPerTask / matrix.columns, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) {
        double* const point = centred.data() + row * matrix.columns;
        widen_row(matrix, row, point);
        centre(point, matrix.columns);
      }
    });
  });
}

SparseMatrix as_sparse(const Compressed& compressed) {
  const auto& [starts, columns, values, width] = compressed;
  require(values.size() == columns.size() && width <= INT32_MAX, "one value a column");
  require_offsets(starts, columns.size());
  require_below(columns, width);
  return {starts.data(), columns.data(), as_matrix(values), starts.size() - 1, width};
}

InvertedIndex invert(const SparseMatrix& rows, Form form) {
  require(rows.rows < kNoRow, "too many rows");
  const bool manhattan = form == Form::manhattan;
  const Metric metric = make_metric(form, manhattan ? 1 : 2, nullptr, rows.width);
  return in_team(1, [&](Team& team) { return InvertedIndex(rows, metric, team); });
}

// Keeps the rows alive for as long as the index reads them.
struct BoundInvertedIndex {
  Compressed arrays;
  SparseMatrix rows;
  InvertedIndex index;

  BoundInvertedIndex(const Compressed& compressed, Form form)
      : arrays(compressed), rows(as_sparse(arrays)), index(invert(rows, form)) {}

  nb::object search(const Asked& asked, const Compressed& compressed) const {
    const SparseMatrix queries = as_sparse(compressed);
    require(queries.width == rows.width, "columns differ");
    return respond(asked, {queries.rows, rows.rows, kQueriesApart / 4, true},
                   [&](const Sweep& sweep) { index.sweep(queries, sweep); });
  }
};

}  // namespace

void bind_distances(nb::module_& module) {
  nb::enum_<ColumnMetric>(module, "ColumnMetric")
      .value("hamming", ColumnMetric::hamming)
      .value("canberra", ColumnMetric::canberra)
      .value("braycurtis", ColumnMetric::braycurtis);
  nb::enum_<BitMetric>(module, "BitMetric")
      .value("hamming", BitMetric::hamming)
      .value("jaccard", BitMetric::jaccard)
      .value("dice", BitMetric::dice)
      .value("rogerstanimoto", BitMetric::rogerstanimoto)
      .value("russellrao", BitMetric::russellrao)
      .value("sokalsneath", BitMetric::sokalsneath)
      .value("yule", BitMetric::yule);
  nb::enum_<Form>(module, "SparseMetric")
      .value("manhattan", Form::manhattan)
      .value("euclidean", Form::euclidean)
      .value("sqeuclidean", Form::squared)
      .value("cosine", Form::cosine);

  module.def("search_columns", search_columns);
  module.def("search_nan", search_nan);
  module.def("search_bits", search_bits);
  module.def("search_table", search_table);
  module.def("search_lists", search_lists);
  module.def("measure_lists", measure_lists, "rows"_a, "queries"_a, "ids"_a, "offsets"_a,
             "whitener"_a.none(), "distances"_a.noconvert(), "threads"_a);
  module.def("centre_rows", centre_rows, "rows"_a, "centred"_a.noconvert(), "threads"_a);
  nb::class_<BoundInvertedIndex>(module, "InvertedIndex")
      .def(nb::init<const Compressed&, Form>())
      .def("search", &BoundInvertedIndex::search);
}

}  // namespace nearkin
