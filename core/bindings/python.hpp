// Python's arguments in the core's terms, and running without the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "metric/formulas.hpp"
#include "search/collector.hpp"
#include "simd/kernels.hpp"
#include "sparse/sparse.hpp"
#include "support/threads.hpp"

namespace nearkin {

namespace nb = nanobind;

template <class T, size_t kDimensions = 1>
using Array = nb::ndarray<T, nb::ndim<kDimensions>, nb::c_contig, nb::device::cpu>;
template <class T>
using Optional = std::optional<Array<const T>>;
using Ids = Array<const int64_t>;

// src/nearkin/_core.pyi describes these.
using PyMatrix = nb::ndarray<nb::ro, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using PySparse = std::tuple<Ids, Array<const int32_t>, PyMatrix, size_t>;
using PyFormula = std::tuple<std::string_view, double, Optional<double>>;
using PyParameters = std::tuple<Array<const double>, Optional<double>, Optional<double>>;
template <class T>
using PyCondition = std::optional<std::tuple<Array<const T>, Array<const T>>>;
using PyFilter =
    std::tuple<PyCondition<int64_t>, PyCondition<int64_t>, PyCondition<double>, Optional<int64_t>>;
using PyRequest =
    std::tuple<std::string_view, size_t, Optional<double>, Optional<bool>, std::optional<PyFilter>,
               nb::object, std::optional<PyParameters>, nb::object, nb::object>;
using PyLimits = std::tuple<size_t, int64_t, std::optional<std::tuple<size_t, size_t>>>;

inline const Kernels& kernels_of(std::string_view level) {
  for (size_t rank = 0; const Kernels* kernels = simd_level(rank); ++rank) {
    if (level == kernels->name) return *kernels;
  }
  refuse("unknown SIMD level");
}

inline Matrix as_matrix(const PyMatrix& rows) {
  const auto is = [&]<class T>(T) { return rows.dtype() == nb::dtype<T>(); };
  constexpr nb::dlpack::dtype kHalf = {static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1};
  const Element element = is(0.0)         ? Element::float64
                          : is(0.0f)      ? Element::float32
                          : is(uint8_t{}) ? Element::uint8
                          : is(int8_t{})  ? Element::int8
                                          : Element::float16;
  require(element != Element::float16 || rows.dtype() == kHalf, "rows must be of a stored type");
  require(rows.shape(1) > 0, "rows must have columns");
  return {rows.data(), rows.shape(0), rows.shape(1), element};
}

// The name is that of a Python string, which ends in a null.
inline Formula as_formula(const PyFormula& formula) {
  const auto& [name, p, values] = formula;
  return {name.data(), p, values ? values->data() : nullptr, values ? values->size() : 0};
}

// Checks that the offsets cut up the positions, and that those lie below `end`.
template <class T>
void require_lists(const Array<const T>& positions, const Ids& offsets, size_t end) {
  const int64_t *const first = offsets.data(), *const last = first + offsets.size();
  require(first < last && *first == 0 && std::is_sorted(first, last) &&
              static_cast<size_t>(last[-1]) == positions.size(),
          "bad offsets");
  const auto fits = [&](T position) { return static_cast<size_t>(position) < end; };
  require(std::all_of(positions.data(), positions.data() + positions.size(), fits),
          "no such row or column");
}

inline SparseMatrix as_sparse(const PySparse& sparse) {
  const auto& [starts, columns, values, width] = sparse;
  require(values.size() == columns.size() && width <= INT32_MAX, "one value per column");
  require_lists(columns, starts, width);
  return {starts.data(), columns.data(), as_matrix(values), starts.size() - 1, width};
}

inline void raise_if_interrupted() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// Calls work(team) with the GIL released. Ctrl-C stops it.
template <class Work>
auto in_team(size_t threads, Work work) {
  const nb::gil_scoped_release released;
  Team team(threads, raise_if_interrupted);
  return work(team);
}

// NumPy makes the arrays, so that they own their memory and large ones get huge pages.
struct NumpyOutput : Output {
  static inline nb::handle empty, float64, int64;  // set when the module loads
  nb::list arrays;

  double* doubles(size_t rows, size_t columns) override {
    return static_cast<double*>(add(float64, rows, columns));
  }
  int64_t* integers(size_t rows, size_t columns) override {
    return static_cast<int64_t*>(add(int64, rows, columns));
  }

  void* add(nb::handle type, size_t rows, size_t columns) {
    const nb::gil_scoped_acquire gil;
    const nb::object array =
        columns ? empty(nb::make_tuple(rows, columns), type) : empty(rows, type);
    arrays.append(array);
    Py_buffer view;
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_WRITABLE) != 0) throw nb::python_error();
    void* const data = view.buf;
    PyBuffer_Release(&view);
    return data;
  }
};

template <class T>
const T* values_of(const Array<const T>& array, size_t size) {
  require(array.size() == size, "one value per query, or per row");
  // An empty array may have no address, and null would say that there is none.
  static constexpr T kNothing = {};
  return size ? array.data() : &kNothing;
}

template <class T>
const T* values_of(const Optional<T>& array, size_t size) {
  return array ? values_of(*array, size) : nullptr;
}

inline Filter as_filter(const Optional<bool>& mask, const std::optional<PyFilter>& given,
                        size_t rows, size_t queries) {
  const auto* const unmasked = reinterpret_cast<const uint8_t*>(values_of(mask, rows));
  if (!given) return {unmasked, {}, {}, {}, nullptr};
  const auto condition = [&]<class T>(const PyCondition<T>& sides) -> Condition<T> {
    if (!sides) return {};
    return {values_of(std::get<0>(*sides), rows), values_of(std::get<1>(*sides), queries)};
  };
  const auto& [same, other, before, own] = *given;
  return {unmasked, condition(same), condition(other), condition(before), values_of(own, queries)};
}

// Every search comes through here. Returns the collector's arrays, and the counts of work.
inline nb::tuple respond(const PyRequest& asked, const PyLimits& limits, const Matrix& queries,
                         size_t rows, const std::function<Work(const Request&, Team&)>& search) {
  const auto& [threads, most_bytes, trial] = limits;
  const auto [batch, most_verified] = trial.value_or(std::tuple{queries.rows, SIZE_MAX});
  const auto& [name, k, radii, mask, filter, n_jobs, told, room, recall] = asked;
  require(rows < kNoRow && k < kNoRow, "too many rows");
  Request request = {queries,
                     k,
                     values_of(radii, queries.rows),
                     as_filter(mask, filter, rows, queries.rows),
                     batch,
                     most_verified,
                     most_bytes,
                     nullptr,
                     {}};
  Parameters parameters = {};
  if (told) {
    const auto& [values, per_query, weights] = *told;
    parameters = {{values.data(), values.size()},
                  values_of(per_query, queries.rows),
                  {values_of(weights, rows), weights ? rows : 0}};
  }
  NumpyOutput output;
  const auto collector = make_collector(name, request, parameters, output);
  request.collector = collector.get();
  request.needs = collector->needs();
  const Work work = in_team(threads, [&](Team& team) { return search(request, team); });
  return nb::make_tuple(nb::tuple(output.arrays),
                        nb::make_tuple(work.nodes, work.screened, work.listed, work.refined,
                                       work.verified, work.batched, work.sorted));
}

}  // namespace nearkin
