// The module nearkin._core. src/nearkin/_core.pyi documents it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>

#include "distances/bindings.hpp"
#include "engine.hpp"
#include "levels.hpp"
#include "python.hpp"

namespace nearkin {
namespace {

using namespace nb::literals;
using Weights = std::optional<Array<const double, 1>>;
using Mask = std::optional<Array<const bool, 1>>;
using Counts = std::tuple<size_t, size_t, size_t, size_t, size_t>;

// The choice whose name it is. Names come in the order of the enum.
template <class Choice>
Choice choose(std::string_view name, std::initializer_list<std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  require(found != names.end(), "unknown option");
  return static_cast<Choice>(found - names.begin());
}

Form family_of(std::string_view name) {
  if (name == "minkowski") return Form::general;
  require(name == "cosine" || name == "sqeuclidean", "unknown metric");
  return name == "cosine" ? Form::cosine : Form::squared;
}

const double* weights_of(const Weights& weights, const Matrix& rows) {
  require(rows.columns > 0 && (!weights || weights->size() == rows.columns), "one weight a column");
  return weights ? weights->data() : nullptr;
}

const Kernels& kernels_of(std::string_view level) {
  for (const Kernels* kernels : simd_levels()) {
    if (level == kernels->name) return *kernels;
  }
  throw std::invalid_argument("unknown SIMD level");
}

// Keeps the rows alive for as long as the engine reads them.
struct BoundEngine {
  Rows rows;
  Engine engine;
  bool built = false;

  BoundEngine(Rows array, std::string_view metric, double p, const Weights& weights,
              std::string_view level)
      : rows(array),
        engine(as_matrix(array), family_of(metric), p, weights_of(weights, as_matrix(array)),
               kernels_of(level)) {
    require(array.shape(0) > 0 && array.shape(0) < kNoRow && p > 0, "bad number of rows, or p");
  }

  void build_tree(std::string_view bound, std::string_view split, std::string_view pivot,
                  size_t leaf_size, size_t threads) {
    const TreeOptions options = {choose<Bound>(bound, {"box", "ball"}),
                                 choose<AxisRule>(split, {"spread", "variance", "cycle"}),
                                 choose<PivotRule>(pivot, {"median", "sample", "midpoint", "mean"}),
                                 std::clamp<size_t>(leaf_size, 1, rows.shape(0))};
    require(options.bound == Bound::box || engine.data().metric.p >= 1, "balls need p >= 1");
    require(!std::exchange(built, true), "already built");
    in_team(threads, [&](Team& team) { engine.build_tree(options, team); });
  }

  void build_codes(std::string_view screen, size_t threads) {
    const auto kind = choose<Screen>(screen, {"floats", "bytes", "shorts"});
    require(!std::exchange(built, true), "already built");
    in_team(threads, [&](Team& team) { engine.build_codes(kind, team); });
  }

  void build_projected(size_t most, double least_energy, size_t threads) {
    require(most > 0 && most % kPanelUnit == 0 && 2 * most <= rows.shape(1),
            "a basis has a multiple of 16 components, and at most half as many as columns");
    require(!std::exchange(built, true), "already built");
    in_team(threads, [&](Team& team) { engine.build_projected(most, least_energy, team); });
  }

  Job job(const Rows& queries, Goal goal, size_t k, const double* radii, const Mask& mask) const {
    require(queries.shape(1) == rows.shape(1), "queries and rows differ in their columns");
    require(!mask || mask->size() == rows.shape(0), "one mask entry a row");
    const auto* const allowed = mask ? reinterpret_cast<const uint8_t*>(mask->data()) : nullptr;
    return {nullptr, as_matrix(queries), goal, k, radii, allowed, SIZE_MAX, nullptr, nullptr};
  }

  Counts run(const Job& question, Output& output, size_t threads) const {
    const Work work =
        in_team(threads, [&](Team& team) { return engine.search(question, output, team); });
    return {work.nodes, work.screened, work.listed, work.refined, work.verified};
  }

  Counts nearest(const Rows& queries, const Array<double, 2>& distances,
                 const Array<int64_t, 2>& ids, const Mask& mask, size_t threads,
                 std::optional<size_t> most_verified) const {
    const size_t k = distances.shape(1);
    require(k > 0 && ids.shape(1) == k && distances.shape(0) == queries.shape(0) &&
                ids.shape(0) == queries.shape(0),
            "bad shape of results");
    Job question = job(queries, Goal::nearest, k, nullptr, mask);
    question.most_verified = most_verified.value_or(SIZE_MAX);
    Output output(k, distances.data(), ids.data(), nullptr, INT64_MAX);
    return run(question, output, threads);
  }

  Counts count(const Rows& queries, const Array<const double, 1>& radii,
               const Array<int64_t, 1>& counts, const Mask& mask, size_t threads,
               std::optional<size_t> most_verified) const {
    require(radii.size() == queries.shape(0) && counts.size() == radii.size(), "one a query");
    std::fill_n(counts.data(), counts.size(), 0);
    Job question = job(queries, Goal::count, 0, radii.data(), mask);
    question.most_verified = most_verified.value_or(SIZE_MAX);
    Output output(0, nullptr, nullptr, counts.data(), INT64_MAX);
    return run(question, output, threads);
  }

  nb::tuple within(const Rows& queries, const Array<const double, 1>& radii,
                   const Array<int64_t, 1>& offsets, bool by_rank, const Mask& mask, size_t threads,
                   int64_t most_bytes) const {
    require(radii.size() == queries.shape(0) && offsets.size() == radii.size() + 1, "one a query");
    std::fill_n(offsets.data(), offsets.size(), 0);
    Output output(0, nullptr, nullptr, offsets.data(), most_bytes);
    const Counts counts = run(job(queries, Goal::within, 0, radii.data(), mask), output, threads);
    const int64_t total = offsets(radii.size());
    if (total * int64_t{sizeof(double) + sizeof(int64_t)} > output.budget()) throw std::bad_alloc();
    const nb::object empty = nb::module_::import_("numpy").attr("empty");
    const nb::object distances = empty(total, "float64"), ids = empty(total, "int64");
    double* const to_distances = nb::cast<Array<double, 1>>(distances).data();
    int64_t* const to_ids = nb::cast<Array<int64_t, 1>>(ids).data();
    in_team(threads, [&](Team& team) { output.write_ragged(to_distances, to_ids, by_rank, team); });
    return nb::make_tuple(distances, ids, counts);
  }
};

bool check_finite(const Rows& rows, const std::optional<nb::ndarray<nb::c_contig>>& copy,
                  size_t threads) {
  constexpr size_t kQuickBytes = size_t{1} << 16;  // not worth giving up the GIL for
  const Matrix matrix = as_matrix(rows);
  require(!copy || copy->nbytes() == rows.nbytes(), "the copy must be as large as the rows");
  const auto check = [&](Team& team) {
    return copy_and_check(matrix, copy ? copy->data() : nullptr, team);
  };
  if (rows.nbytes() > kQuickBytes) return in_team(threads, check);
  Team alone(1, [] {});
  return check(alone);
}

void plain_distances(const Rows& rows, const Rows& queries, const Array<const int64_t, 2>& ids,
                     std::string_view name, double p, const Weights& weights,
                     const Array<double, 2>& distances) {
  const Matrix matrix = as_matrix(rows), points = as_matrix(queries);
  const size_t each = ids.shape(1);
  require(points.columns == matrix.columns && ids.shape(0) == points.rows &&
              distances.size() == ids.size(),
          "shapes differ");
  const Metric metric =
      make_metric(family_of(name), p, weights_of(weights, matrix), matrix.columns);
  in_team(1, [&](Team& team) {
    std::vector<double> query(points.columns);
    for (size_t q = 0; q < points.rows; ++q) {
      team.check_in();
      widen_row(points, q, query.data());
      for (size_t i = q * each; i < (q + 1) * each; ++i) {
        const auto row = static_cast<size_t>(ids.data()[i]);
        require(row < matrix.rows, "no such row");
        distances.data()[i] = canonical_distance(metric, matrix, row, query.data());
      }
    }
  });
}

void drop_own(const Array<double, 2>& distances, const Array<int64_t, 2>& ids,
              const Array<const int64_t, 1>& own) {
  const size_t width = ids.shape(1);
  require(width > 0 && distances.size() == ids.size() && own.size() == ids.shape(0),
          "shapes differ");
  const nb::gil_scoped_release released;
  for (size_t q = 0, to = 0; q < own.size(); ++q) {
    bool passed = false;
    for (size_t from = q * width; from + 1 < (q + 1) * width; ++from, ++to) {
      passed |= ids.data()[from] == own(q);
      distances.data()[to] = distances.data()[from + passed];
      ids.data()[to] = ids.data()[from + passed];
    }
  }
}

}  // namespace

NB_MODULE(_core, module) {
  // Arrays that are written to must be the caller's own, never a converted copy.
  const auto out = [](const char* name) { return nb::arg(name).noconvert(); };

  nb::list levels;
  for (const Kernels* kernels : simd_levels()) levels.append(kernels->name);
  module.attr("SIMD_LEVELS") = nb::tuple(levels);
  module.attr("MOST_CODED_COLUMNS") = kMostCodedColumns;

  bind_distances(module);
  module.def("check_finite", check_finite, "rows"_a, out("copy").none(), "threads"_a);
  module.def("plain_distances", plain_distances, "rows"_a, "queries"_a, "ids"_a, "metric"_a, "p"_a,
             "weights"_a.none(), out("distances"));
  module.def("drop_own", drop_own, out("distances"), out("ids"), "own"_a);

  nb::class_<BoundEngine>(module, "Engine")
      .def(nb::init<Rows, std::string_view, double, const Weights&, std::string_view>(), "rows"_a,
           "metric"_a, "p"_a, "weights"_a.none(), "level"_a)
      .def("build_tree", &BoundEngine::build_tree)
      .def("build_codes", &BoundEngine::build_codes)
      .def("build_projected", &BoundEngine::build_projected)
      .def("nearest", &BoundEngine::nearest, "queries"_a, out("distances"), out("ids"),
           "mask"_a.none(), "threads"_a, "most_verified"_a.none())
      .def("count", &BoundEngine::count, "queries"_a, "radii"_a, out("counts"), "mask"_a.none(),
           "threads"_a, "most_verified"_a.none())
      .def("within", &BoundEngine::within, "queries"_a, "radii"_a, out("offsets"), "by_rank"_a,
           "mask"_a.none(), "threads"_a, "most_bytes"_a)
      .def_prop_ro("distinct", [](const BoundEngine& self) { return self.engine.data().distinct; })
      .def_prop_ro("components", [](const BoundEngine& self) { return self.engine.components(); })
      .def_prop_ro("nbytes", [](const BoundEngine& self) { return self.engine.bytes(); });
}

}  // namespace nearkin
