// Gradient boosting of histogram trees, on one thread.
#pragma once

#include <array>
#include <vector>

#include "learning/forest.hpp"
#include "learning/learning.hpp"

namespace nearkin {

struct TreeSettings {
  float rate;
  size_t leaves;       // the most
  float column_share;  // that the tree may split on
};

// Up to three gradients, and then the hessian.
typedef float GradientSums __attribute__((vector_size(16)));

class Booster {
 public:
  // Learns from the first `training` rows, and follows the scores of all. `scores` has their first
  // values. A column whose bins are `levels` is split by single bins too.
  Booster(const BinnedRows& bins, const bool* levels, const Targets& targets, size_t training,
          float* scores, uint64_t seed);

  void add_tree(const TreeSettings& settings);

  std::vector<Fork> nodes;
  std::vector<int64_t> starts = {0};
  std::vector<float> leaves;
  std::vector<float> gains;  // of the split at each node

 private:
  using Sums = GradientSums;

  // A column as one tree sees it: 2^shift bins to a cell, after a cell for blanks.
  struct Merged {
    uint32_t column, shift, offset, first_cell, cells, first_entry;
    uint32_t cell_of(uint32_t bin) const { return bin ? 1 + ((bin - 1 + offset) >> shift) : 0; }
    uint32_t first_bin(uint32_t cell) const {
      return cell < 2 ? cell : 1 + ((cell - 1) << shift) - offset;
    }
  };

  // A leaf of the growing tree, and its best split: the cells from `low` to `high` go left.
  struct Bud {
    uint32_t node, depth, begin, end, histogram;
    Sums total;
    float gain = 0;
    uint32_t merged = 0, low = 0, high = 0;
    Sums left = {};
  };

  float uniform();
  void find_gradients(auto scores);
  void choose_columns();
  void choose_rows();
  Sums* histogram(const Bud& bud) { return histograms_.data() + bud.histogram * cells_; }
  void fill_histogram(const Bud& bud);
  void find_split(Bud& bud);
  std::array<Bud, 2> split(const Bud& bud, uint32_t free_histogram, bool is_last);
  void route_rows(const Fork* tree, size_t depth);
  void set_leaves(Fork* tree, size_t size, auto scores);

  const BinnedRows bins_;
  const bool* const levels_;
  const Targets targets_;
  const size_t training_;
  float* const scores_;
  TreeSettings settings_ = {};
  uint64_t random_;

  std::vector<uint32_t> last_bins_, columns_;
  std::vector<float> gradients_, hessians_;  // of each training row and score
  std::vector<Sums> sketch_;                 // of each training row

  // The tree's sample.
  std::vector<Merged> merged_;
  size_t cells_ = 0;
  std::vector<uint16_t> cell_of_bin_;  // from each merged column's first entry
  std::vector<uint16_t> sample_cells_;
  std::vector<float> sizes_;
  std::vector<Sums> sample_sums_, histograms_;
  std::vector<uint32_t> order_, spare_;
  std::vector<uint16_t> reached_;  // each row's node
};

}  // namespace nearkin
