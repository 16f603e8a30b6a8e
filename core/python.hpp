// What the bindings share: arrays as matrices, and running without the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <stdexcept>

#include "matrix.hpp"
#include "threads.hpp"

namespace nearkin {

namespace nb = nanobind;

using Rows = nb::ndarray<nb::ro, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

template <class T, size_t kDimensions>
using Array = nb::ndarray<T, nb::ndim<kDimensions>, nb::c_contig, nb::device::cpu>;

// The Python layer words the errors that users see. These checks only keep memory safe.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline Matrix as_matrix(const Rows& rows) {
  const auto type = rows.dtype();
  require(type == nb::dtype<double>() || type == nb::dtype<float>() || type == nb::dtype<uint8_t>(),
          "rows must be float64, float32 or uint8");
  const Element element = type.bits == 64   ? Element::float64
                          : type.bits == 32 ? Element::float32
                                            : Element::uint8;
  return {rows.data(), rows.shape(0), rows.shape(1), element};
}

inline void raise_if_interrupted() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// Calls work(team) with the GIL released. Ctrl-C stops it.
template <class Work>
auto in_team(size_t threads, Work work) {
  Team team(threads, raise_if_interrupted);
  const nb::gil_scoped_release released;
  return work(team);
}

}  // namespace nearkin
