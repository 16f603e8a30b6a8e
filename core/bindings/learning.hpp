// The functions that learn and apply a map. src/nearkin/_core.pyi documents them.
#pragma once

#include <vector>

#include "bindings/python.hpp"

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
  kernels.project(terms, 0, rows, map.data(), axes, points.data());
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
  std::vector<double> scratch(2 * width);
  return kernels.class_share_loss({norms.data(), classes.data(), width}, first, first + queries,
                                  pairs.data(), sums.data(), scratch.data());
}

// Rows to learn from, checked once and kept alive. It doesn't change, so threads may share it.
class Learner {
 public:
  Learner(std::string_view level, const PyTerms& terms, size_t count,
          const Array<const float>& targets, const Array<const int32_t>& groups, bool classes,
          bool periods)
      : kernels_(kernels_of(level)),
        terms_(terms),
        targets_(targets),
        groups_(groups),
        count_(count) {
    require(targets.size() + 1 == std::get<0>(terms).size() && groups.size() == targets.size(),
            "one target and one group per row");
    batch_ = {as_terms(terms, count),
              targets.data(),
              groups.data(),
              classes,
              periods,
              nullptr,
              0,
              0,
              0,
              0,
              0};
  }

  double loss(const Array<const float, 2>& map, const Ids& rows, size_t queries) const {
    require(map.size() == count_ * kLearnedAxes, "shapes differ");
    Batch batch = batch_of(rows.data(), rows.size(), queries);
    batch.first_candidate = queries;
    const nb::gil_scoped_release released;
    std::vector<float> scratch(scratch_floats(batch.count, queries));
    return kernels_.neighbor_loss(batch, map.data(), scratch.data(), nullptr);
  }

  void descend(const Array<float, 3>& state, const Array<const int64_t, 2>& batches, size_t queries,
               size_t steps_done, uint32_t seed, float rate, float dropout, float damping,
               float decay) const {
    const size_t size = count_ * kLearnedAxes, count = batches.shape(1);
    require(state.size() == 4 * size && dropout >= 0 && dropout < 1, "bad state or dropout");
    float* const map = state.data();
    const Optimiser optimiser = {map, map + size, map + 2 * size, map + 3 * size, count_};
    const nb::gil_scoped_release released;
    std::vector<float> scratch(scratch_floats(count, queries)), gradient(size);
    for (size_t step = 0; step < batches.shape(0); ++step) {
      Batch batch = batch_of(batches.data() + step * count, count, queries);
      batch.dropout = dropout;
      batch.seed = seed + static_cast<uint32_t>(step) * 0x9e3779b9;
      std::ranges::fill(gradient, 0.0f);
      kernels_.neighbor_loss(batch, map, scratch.data(), gradient.data());
      kernels_.adam_step(optimiser, gradient.data(), steps_done + step + 1, rate, damping, decay);
    }
  }

 private:
  Batch batch_of(const int64_t* rows, size_t count, size_t queries) const {
    const auto exists = [&](int64_t row) { return static_cast<size_t>(row) < targets_.size(); };
    require(0 < queries && queries <= count && count < (1 << 20) &&
                std::all_of(rows, rows + count, exists),
            "bad batch");
    Batch batch = batch_;
    batch.rows = rows, batch.count = count, batch.queries = queries;
    return batch;
  }

  const Kernels& kernels_;
  PyTerms terms_;
  Array<const float> targets_;
  Array<const int32_t> groups_;
  size_t count_;  // of terms
  Batch batch_;
};

}  // namespace nearkin
