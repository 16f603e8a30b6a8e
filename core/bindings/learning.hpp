// The functions that learn and apply maps of terms. src/nearkin/_core.pyi documents them.
#pragma once

#include <vector>

#include "bindings/python.hpp"
#include "support/arena.hpp"

namespace nearkin {

using PyTerms = std::tuple<Ids, Array<const int32_t>, Array<const float>>;

inline Terms as_terms(const PyTerms& terms, size_t count) {
  const auto& [starts, indices, values] = terms;
  require(values.size() == indices.size(), "one value per term");
  require_lists(indices, starts, count);
  return {starts.data(), indices.data(), values.data()};
}

inline void project_terms(std::string_view level, const PyTerms& arrays,
                          const Array<const float, 2>& map, const Array<float, 2>& points) {
  const Terms terms = as_terms(arrays, map.shape(0));
  const size_t rows = std::get<0>(arrays).size() - 1, axes = map.shape(1);
  require(points.shape(0) == rows && points.shape(1) == axes && axes % kPanelUnit == 0,
          "shapes differ");
  const Kernels& kernels = kernels_of(level);
  const nb::gil_scoped_release released;
  kernels.project(terms, rows, map.data(), axes, points.data());
}

inline double class_share_loss(std::string_view level, const Array<const double>& norms,
                               const Array<const double>& classes, size_t first,
                               const Array<double, 2>& pairs, const Array<double>& sums) {
  const size_t width = norms.size(), queries = pairs.shape(0);
  require(classes.size() == width && pairs.shape(1) == width && sums.size() == width &&
              width % kPanelUnit == 0 && first <= width && queries <= width - first,
          "shapes differ");
  const Kernels& kernels = kernels_of(level);
  const nb::gil_scoped_release released;
  std::vector<double> scratch(width);
  return kernels.class_share_loss({norms.data(), classes.data(), width}, first, first + queries,
                                  pairs.data(), sums.data(), scratch.data());
}

using PyTargets = std::tuple<Array<const float>, size_t, std::string_view>;

inline Targets as_targets(const PyTargets& targets) {
  const auto& [values, scores, name] = targets;
  const Loss loss = name == "squared"   ? Loss::squared
                    : name == "poisson" ? Loss::poisson
                                        : Loss::log;
  const auto is_class = [classes = static_cast<float>(scores)](float code) {
    return code >= 0 && code < classes;
  };
  require(scores == 1 || (name == "log" &&
                          std::all_of(values.data(), values.data() + values.size(), is_class)),
          "no such class");
  return {values.data(), scores, loss};
}

using PyNetwork = std::tuple<size_t, size_t, size_t, size_t>;

inline Network as_network(const PyNetwork& shape, size_t weights) {
  const auto network = std::make_from_tuple<Network>(shape);
  const auto is_layer = [](size_t units) { return units - 1 < 1 << 12 && units % kPanelUnit == 0; };
  require(network.terms <= weights && is_layer(network.width) && is_layer(network.outputs) &&
              network.depth - 1 < 8 && layer_start(network, network.depth + 1) == weights,
          "bad network");
  return network;
}

inline void run_networks(std::string_view level, const PyNetwork& shape,
                         const Array<const float, 2>& weights, const PyTerms& arrays,
                         const Array<float, 2>& sums) {
  const Network network = as_network(shape, weights.shape(1));
  const Terms terms = as_terms(arrays, network.terms);
  const size_t rows = std::get<0>(arrays).size() - 1;
  require(sums.shape(0) == rows && sums.shape(1) == network.outputs, "shapes differ");
  const Kernels& kernels = kernels_of(level);
  const nb::gil_scoped_release released;
  std::vector<float> scratch(2 * network.width + network.outputs);
  for (size_t n = 0; n < weights.shape(0); ++n) {
    kernels.run_network(network, weights.data() + n * weights.shape(1), terms, rows, scratch.data(),
                        sums.data());
  }
}

inline void descend(std::string_view level, const PyNetwork& shape, const Array<float, 2>& state,
                    const PyTerms& terms, const PyTargets& targets,
                    const Array<const int64_t, 2>& batches, size_t steps_done, uint32_t seed,
                    const std::tuple<float, float, float, float>& settings) {
  const auto [rate, dropout, damping, decay] = settings;
  const size_t size = state.shape(1), count = batches.shape(1), rows = std::get<0>(targets).size();
  const Network network = as_network(shape, size);
  Batch batch = {as_terms(terms, network.terms), as_targets(targets), nullptr, count, dropout, 0};
  const auto exists = [&](int64_t row) { return static_cast<size_t>(row) < rows; };
  require(state.shape(0) == 4 && rows + 1 == std::get<0>(terms).size() &&
              batch.targets.scores <= network.outputs && dropout >= 0 && dropout < 1 && count &&
              std::all_of(batches.data(), batches.data() + batches.size(), exists),
          "bad batch");
  const Kernels& kernels = kernels_of(level);
  const nb::gil_scoped_release released;
  // Lines that straddle the cache's would take half as long again, so the state is copied too.
  Arena arena;
  const auto take = [&](size_t floats) {
    return static_cast<float*>(arena.take(floats * sizeof(float)));
  };
  float *const weights = take(4 * size), *const gradient = take(size);
  float* const scratch = take(scratch_floats(network, count));
  std::copy_n(state.data(), 4 * size, weights);
  for (size_t step = 0; step < batches.shape(0); ++step) {
    batch.rows = batches.data() + step * count;
    batch.seed = seed + static_cast<uint32_t>(step) * 0x9e3779b9;
    kernels.backpropagate(network, weights, batch, kernels.multiply, scratch, gradient);
    for (size_t layer = 0; layer <= network.depth; ++layer) {
      const size_t start = layer_start(network, layer), end = layer_start(network, layer + 1);
      float* const own = weights + start;
      kernels.adam_step({own, own + size, own + 2 * size, own + 3 * size, end - start},
                        gradient + start, steps_done + step + 1, rate, layer ? 0 : damping, decay);
    }
  }
  std::copy_n(weights, 4 * size, state.data());
}

}  // namespace nearkin
