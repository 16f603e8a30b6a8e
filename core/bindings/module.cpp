// The module nearkin._core. src/nearkin/_core.pyi documents it.
#include "bindings/boosting.hpp"
#include "bindings/learning.hpp"
#include "bindings/python.hpp"
#include "search/engine.hpp"
#include "sparse/inverted.hpp"

namespace nearkin {
namespace {

using namespace nb::literals;
using Name = std::string_view;

// The choice whose name it is. Names come in the order of the enum.
template <class Choice>
Choice choose(Name name, std::initializer_list<Name> names) {
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "unknown option");
  return static_cast<Choice>(found - names.begin());
}

Matrix queries_for(const Matrix& rows, const PyMatrix& queries) {
  require(queries.shape(1) == rows.columns, "queries and rows differ in their columns");
  return as_matrix(queries);
}

EngineOptions options_of(Name kind, Name split, Name pivot, size_t leaf_size, size_t components,
                         double look_cost) {
  if (kind == "direct") return {};
  if (!kind.ends_with("_tree")) {
    const auto screen =
        choose<Screen>(kind, {"floats", "bytes", "shorts", "projected", "products"});
    return ScanOptions{screen, components, look_cost};
  }
  return TreeOptions{choose<Bound>(kind, {"kd_tree", "ball_tree"}),
                     choose<AxisRule>(split, {"spread", "variance", "cycle"}),
                     choose<PivotRule>(pivot, {"median", "sample", "midpoint", "mean"}), leaf_size};
}

// Each of these two keeps the rows alive for as long as its engine reads them.
struct BoundEngine {
  PyMatrix rows;
  Engine engine;

  BoundEngine(const PyMatrix& array, const PyFormula& formula, Name level, Name kind, Name split,
              Name pivot, size_t leaf_size, size_t components, double look_cost, size_t threads)
      : rows(array), engine(in_team(threads, [&](Team& team) {
          return Engine(as_matrix(array), as_formula(formula), kernels_of(level),
                        options_of(kind, split, pivot, leaf_size, components, look_cost), team);
        })) {}

  BoundEngine(const PyMatrix& array, const PyFormula& formula, Name level,
              const Optional<RowId>& saved, const nb::callable& advance, size_t threads)
      : rows(array), engine(in_team(threads, [&](Team& team) {
          const auto report = [&](double share) {
            const nb::gil_scoped_acquire gil;
            advance(share);
          };
          const size_t size = saved ? saved->size() : 0;
          return Engine(as_matrix(array), as_formula(formula), kernels_of(level),
                        GraphOptions{{values_of(saved, size), size}, report}, team);
        })) {}

  nb::tuple walk(const PyRequest& asked, const PyLimits& limits, const PyMatrix& queries,
                 float width, bool held_out) const {
    return respond(asked, limits, queries_for(engine.data().rows, queries), rows.shape(0),
                   [&](const Request& request, Team& team) {
                     return engine.walk(request, {width, held_out}, team);
                   });
  }

  void copy_edges(const Array<RowId>& edges) const {
    require(edges.size() == engine.data().distinct * kDegree, "a line for each distinct row");
    for (size_t vertex = 0; vertex < engine.data().distinct; ++vertex) {
      std::ranges::copy(edges_of(engine.graph(), vertex).to, edges.data() + vertex * kDegree);
    }
  }

  nb::tuple search(const PyRequest& asked, const PyLimits& limits, const PyMatrix& queries) const {
    return respond(
        asked, limits, queries_for(engine.data().rows, queries), rows.shape(0),
        [&](const Request& request, Team& team) { return engine.search(request, team); });
  }
};

struct BoundInvertedIndex {
  PySparse arrays;
  SparseMatrix rows = as_sparse(arrays);
  InvertedIndex index;

  BoundInvertedIndex(const PySparse& sparse, const PyFormula& formula)
      : arrays(sparse), index(in_team(1, [&](Team& team) {
          return InvertedIndex(rows, as_formula(formula), team);
        })) {}

  nb::tuple search(const PyRequest& asked, const PyLimits& limits, const PySparse& sparse) const {
    const SparseMatrix queries = as_sparse(sparse);
    require(queries.width == rows.width, "queries and rows differ in their columns");
    return respond(
        asked, limits, {nullptr, queries.rows, 0, {}}, rows.rows,
        [&](const Request& request, Team& team) { return index.search(request, queries, team); });
  }
};

nb::tuple bound_scan(const PyRequest& asked, const PyLimits& limits, const PyMatrix& queries,
                     const PyMatrix& array, const PyFormula& formula, Name level) {
  const Matrix rows = as_matrix(array);
  return respond(asked, limits, queries_for(rows, queries), rows.rows,
                 [&](const Request& request, Team& team) {
                   return scan_formula(request, rows, as_formula(formula), kernels_of(level), team);
                 });
}

nb::tuple bound_table(const PyRequest& asked, const PyLimits& limits, const PyMatrix& table) {
  return respond(asked, limits, as_matrix(table), table.shape(1), rank_table);
}

nb::tuple bound_lists(const PyRequest& asked, const PyLimits& limits,
                      const Array<const double>& distances, const Ids& ids, const Ids& offsets,
                      size_t rows) {
  require(distances.size() == ids.size(), "one distance per id");
  require_lists(ids, offsets, rows);
  return respond(asked, limits, {nullptr, offsets.size() - 1, 0, {}}, rows,
                 [&](const Request& request, Team& team) {
                   return rank_lists(request, {ids.data(), offsets.data()}, distances.data(), team);
                 });
}

nb::object bound_measure(const PyFormula& formula, const PyMatrix& array, const PyMatrix& points,
                         const Ids& ids, const Ids& offsets, size_t threads) {
  const Matrix rows = as_matrix(array), queries = queries_for(rows, points);
  require(offsets.size() == queries.rows + 1, "one list per query");
  require_lists(ids, offsets, rows.rows);
  NumpyOutput output;
  double* const distances = output.doubles(ids.size(), 0);
  in_team(threads, [&](Team& team) {
    measure_lists(as_formula(formula), rows, queries, {ids.data(), offsets.data()}, distances,
                  team);
  });
  return output.arrays[0];
}

void bound_centre(const PyMatrix& rows, const Array<double, 2>& centred, size_t threads) {
  require(centred.size() == rows.size(), "shapes differ");
  in_team(threads, [&](Team& team) { centre_rows(as_matrix(rows), centred.data(), team); });
}

bool check_finite(const PyMatrix& rows, const std::optional<nb::ndarray<nb::c_contig>>& copy,
                  size_t threads) {
  constexpr size_t kQuickBytes = size_t{1} << 16;  // not worth giving up the GIL for
  require(!copy || copy->nbytes() == rows.nbytes(), "the copy must be as large as the rows");
  const auto check = [&](Team& team) {
    return copy_and_check(as_matrix(rows), copy ? copy->data() : nullptr, team);
  };
  if (rows.nbytes() > kQuickBytes) return in_team(threads, check);
  Team alone(1, [] {});
  return check(alone);
}

}  // namespace

NB_MODULE(_core, module) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  NumpyOutput::empty = nb::object(numpy.attr("empty")).release();
  NumpyOutput::float64 = numpy.attr("dtype")("float64").release();
  NumpyOutput::int64 = numpy.attr("dtype")("int64").release();

  nb::list levels;
  for (size_t rank = 0; simd_level(rank); ++rank) levels.append(simd_level(rank)->name);
  module.attr("SIMD_LEVELS") = nb::tuple(levels);
  module.attr("GRAPH_DEGREE") = kDegree;
  module.attr("MOST_GRID_COLUMNS") = kMostGridColumns;
  module.attr("PACKET_LIMITS") =
      nb::make_tuple(kMostPacketRows, kMostPacketValues, kMostPacketK, kFewestPacketQueries);
  module.attr("MOST_CODED_COLUMNS") = kMostCodedColumns;

  // Arrays that are written to must be the caller's own, never a converted copy.
  const auto out = [](const char* name) { return nb::arg(name).noconvert(); };
  module.def("check_finite", check_finite, "rows"_a, out("copy").none(), "threads"_a);
  module.def("centre_rows", bound_centre, "rows"_a, out("centred"), "threads"_a);
  module.def("measure_lists", bound_measure);
  module.def("scan_formula", bound_scan);
  module.def("rank_table", bound_table);
  module.def("rank_lists", bound_lists);

  nb::class_<BoundEngine>(module, "Engine")
      .def(nb::init<const PyMatrix&, const PyFormula&, Name, Name, Name, Name, size_t, size_t,
                    double, size_t>())
      .def(nb::init<const PyMatrix&, const PyFormula&, Name, const Optional<RowId>&,
                    const nb::callable&, size_t>())
      .def("search", &BoundEngine::search)
      .def("walk", &BoundEngine::walk)
      .def("copy_edges", &BoundEngine::copy_edges, out("edges"))
      .def_prop_ro("distinct", [](const BoundEngine& self) { return self.engine.data().distinct; })
      .def_prop_ro("components", [](const BoundEngine& self) { return self.engine.components(); })
      .def_prop_ro("nbytes", [](const BoundEngine& self) { return self.engine.bytes(); });
  nb::class_<BoundInvertedIndex>(module, "InvertedIndex")
      .def(nb::init<const PySparse&, const PyFormula&>())
      .def("search", &BoundInvertedIndex::search);

  module.def("project", project_terms, "level"_a, "terms"_a, "map"_a, out("points"));
  module.def("class_share_loss", class_share_loss, "level"_a, "norms"_a, "classes"_a, "first"_a,
             out("pairs"), out("sums"));
  module.def("run_networks", run_networks, "level"_a, "shape"_a, "weights"_a, "terms"_a,
             out("sums"));
  module.def("descend", descend, "level"_a, "shape"_a, out("state"), "terms"_a, "targets"_a,
             "batches"_a, "steps_done"_a, "seed"_a, "settings"_a);
  module.def("bin_columns", bin_columns, "edges"_a, "columns"_a, out("bins"));
  nb::class_<BoundForest>(module, "Forest")
      .def(nb::init<const PyBinEdges&, const PyTrees&>())
      .def("add_leaves", &BoundForest::add_leaves, "columns"_a, "begin"_a, "end"_a, out("sums"));
  nb::class_<BoundBooster>(module, "Booster")
      .def(nb::init<const Array<const uint16_t, 2>&, const Array<const bool>&, const PyTargets&,
                    const Array<float, 2>&, uint64_t>(),
           "bins"_a, "levels"_a, "targets"_a, out("scores"), "seed"_a)
      .def("add_trees", &BoundBooster::add_trees)
      .def("trees", &BoundBooster::trees);
}

}  // namespace nearkin
