#include "learning/boosting.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace nearkin {
namespace {

constexpr size_t kSketched = 3, kHessian = 3;
constexpr size_t kMostCells = UINT16_MAX, kMostDepth = 14;
constexpr size_t kRowsACell = 32;
constexpr size_t kGlanceRows = 4096;  // The rows are shuffled, so these tell a mean.
constexpr uint32_t kFirstLooks = 20;
constexpr float kRowShare = 0.5f;
constexpr float kPenalty = 1, kLeastHessian = 1;  // of a leaf
constexpr float kEmpty = 1e-3f;  // A cell with less hessian may hold only rounding errors.
constexpr float kLongestLogStep = 4;

float gradient_square(GradientSums sums) { return sums *= sums, sums[0] + sums[1] + sums[2]; }

// Loops over so few scores are much quicker if the compiler knows their number.
void with_count(size_t scores, auto work) {
  if (scores == 1) return work(std::integral_constant<size_t, 1>{});
  if (scores == 3) return work(std::integral_constant<size_t, 3>{});
  work(scores);
}

// exp(x) for x in [-30, 30], as the 256th power of a short series. Unlike the library's, it
// vectorises, and has the same bits on every system. Its relative error is under 1e-3.
float rough_exp(float x) {
  x = std::clamp(x, -30.0f, 30.0f) / 256;
  float power = 1 + x * (1 + x * (0.5f + x * (1.0f / 6)));
  for (int doubling = 0; doubling < 8; ++doubling) power *= power;
  return power;
}

}  // namespace

Booster::Booster(const BinnedRows& bins, const bool* levels, const Targets& targets,
                 size_t training, float* scores, uint64_t seed)
    : bins_(bins),
      levels_(levels),
      targets_(targets),
      training_(training),
      scores_(scores),
      random_(seed),
      last_bins_(bins.columns),
      columns_(bins.columns),
      gradients_(training * targets.scores),
      hessians_(training * targets.scores, 1),
      sketch_(training),
      sizes_(training),
      sample_sums_(training),
      order_(training),
      spare_(training),
      reached_(bins.rows) {
  std::iota(columns_.begin(), columns_.end(), 0);
  for (size_t row = 0; row < training; ++row) {
    for (size_t c = 0; c < bins.columns; ++c) {
      last_bins_[c] = std::max<uint32_t>(last_bins_[c], bins.values[row * bins.columns + c]);
    }
  }
}

float Booster::uniform() {
  random_ = random_ * 6364136223846793005 + 1442695040888963407;
  return static_cast<float>(static_cast<int32_t>(random_ >> 40)) * 0x1p-24f;
}

// The gradients are those of the likelihood, so they point the way that the scores should go. With
// over three classes, splits are judged on three random sums of them, as in SketchBoost.
void Booster::find_gradients(auto scores) {
  const float* const y = targets_.values;
  float *const g = gradients_.data(), *const h = hessians_.data();
  if (scores == 1) {
    if (targets_.loss == Loss::poisson) {
      for (size_t row = 0; row < training_; ++row)
        h[row] = rough_exp(scores_[row]), g[row] = y[row] - h[row];
    } else if (targets_.loss == Loss::log) {
      for (size_t row = 0; row < training_; ++row) {
        const float chance = 1 / (1 + rough_exp(-scores_[row]));
        g[row] = y[row] - chance, h[row] = chance * (1 - chance);
      }
    } else {
      for (size_t row = 0; row < training_; ++row) g[row] = y[row] - scores_[row];
    }
    for (size_t row = 0; row < training_; ++row) sketch_[row] = Sums{g[row], 0, 0, h[row]};
    return;
  }
  std::vector<Sums> signs(scores);
  for (size_t o = 0; o < scores; ++o) {
    for (size_t lane = 0; lane < kSketched; ++lane) {
      signs[o][lane] = scores <= kSketched ? o == lane : uniform() < 0.5f ? -0.577f : 0.577f;
    }
  }
  for (size_t at = 0; at < training_ * scores; ++at) g[at] = rough_exp(scores_[at]);
  for (size_t row = 0, at = 0; row < training_; ++row) {
    const float inverse = 1 / std::accumulate(g + at, g + at + scores, 0.0f);
    const size_t truth = at + static_cast<size_t>(y[row]);
    Sums sums = {};
    float hessian = 0;
    for (size_t o = 0; o < scores; ++o, ++at) {
      const float chance = g[at] * inverse;
      g[at] = (at == truth) - chance, h[at] = chance * (1 - chance);
      sums += g[at] * signs[o], hessian += h[at];
    }
    sums[kHessian] = hessian;
    sketch_[row] = sums;
  }
}

// Each tree merges a column's bins into cells of a width and an offset of its own. That makes its
// histograms short and the sum of the trees smooth, yet leaves every edge to some tree.
void Booster::choose_columns() {
  const size_t all = columns_.size();
  const auto wanted = static_cast<size_t>(settings_.column_share * static_cast<float>(all) + 1);
  const size_t finest = std::min<size_t>(512, training_ / kRowsACell);
  merged_.clear(), cell_of_bin_.clear(), cells_ = 0;
  for (size_t at = 0; at < std::min(wanted, all); ++at) {
    const auto jump = static_cast<size_t>(uniform() * static_cast<float>(all - at));
    std::swap(columns_[at], columns_[std::min(at + jump, all - 1)]);
    Merged merged = {columns_[at],
                     0,
                     0,
                     static_cast<uint32_t>(cells_),
                     0,
                     static_cast<uint32_t>(cell_of_bin_.size())};
    const uint32_t last = last_bins_[merged.column];
    const size_t most = std::max<size_t>(finest >> static_cast<int>(uniform() * 4), 32);
    if (!levels_[merged.column]) merged.shift = std::bit_width(last / (most + 1));
    merged.offset = static_cast<uint32_t>(uniform() * static_cast<float>(1 << merged.shift));
    merged.cells = merged.cell_of(last) + 1;
    if (cells_ + merged.cells > kMostCells) break;
    cells_ += merged.cells;
    merged_.push_back(merged);
    cell_of_bin_.resize(merged.first_entry + last + 1);
    uint16_t* const entries = cell_of_bin_.data() + merged.first_entry;
    for (uint32_t bin = 0; bin <= last; ++bin)
      entries[bin] = static_cast<uint16_t>(merged.first_cell + merged.cell_of(bin));
  }
  histograms_.resize(std::max(histograms_.size(), cells_ * settings_.leaves));
}

// Minimal variance sampling: a row is taken with a chance that grows with its gradient, and counts
// for as many rows as that chance leaves out.
void Booster::choose_rows() {
  float squares = 0, hessians = 1e-9f;
  for (size_t row = 0; row < std::min(training_, kGlanceRows); ++row) {
    squares += gradient_square(sketch_[row]), hessians += sketch_[row][kHessian];
  }
  const float variance = squares / hessians;
  const float weight = targets_.loss == Loss::log ? 1 : variance;
  float* const size = sizes_.data();
  for (size_t row = 0; row < training_; ++row) {
    const float hessian = sketch_[row][kHessian];
    size[row] = gradient_square(sketch_[row]) + weight * hessian * hessian + 1e-12f;
  }
  for (size_t row = 0; row < training_; ++row) size[row] = std::sqrt(size[row]);
  const size_t glanced = std::min(training_, kGlanceRows);
  const float sizes = std::accumulate(size, size + glanced, 0.0f);
  const auto scale = kRowShare * static_cast<float>(glanced) / sizes;
  order_.resize(training_);
  size_t taken = 0;
  for (size_t row = 0; row < training_; ++row) {
    const float chance = std::min(size[row] * scale, 1.0f);
    order_[taken] = static_cast<uint32_t>(row);
    sample_sums_[taken] = sketch_[row] * (1 / chance);
    taken += uniform() < chance;
  }
  order_.resize(taken);
  const size_t width = merged_.size();
  sample_cells_.resize(taken * width);
  for (size_t at = 0; at < taken; ++at) {
    const uint16_t* const bins = bins_.values + order_[at] * bins_.columns;
    uint16_t* cell = sample_cells_.data() + at * width;
    for (const Merged& m : merged_) *cell++ = cell_of_bin_[m.first_entry + bins[m.column]];
    order_[at] = static_cast<uint32_t>(at);
  }
}

void Booster::fill_histogram(const Bud& bud) {
  Sums* const cells = histogram(bud);
  std::fill_n(cells, cells_, Sums{});
  const size_t width = merged_.size();
  const uint16_t* const sample = sample_cells_.data();
  for (uint32_t at = bud.begin; at < bud.end; ++at) {
    const Sums sums = sample_sums_[order_[at]];
    const uint16_t* const own = sample + order_[at] * width;
#pragma GCC unroll 4
    for (size_t c = 0; c < width; ++c) cells[own[c]] += sums;
  }
}

// A side with the gradient G and the hessian H lowers the loss by G^2 / (H + penalty). A column
// with many cells is first judged every few of them, and only the best column is then looked at
// closely.
void Booster::find_split(Bud& bud) {
  if (bud.depth >= kMostDepth || bud.total[kHessian] < 2 * kLeastHessian) return;
  const Sums total = bud.total;
  const float whole = gradient_square(total) / (total[kHessian] + kPenalty);
  Bud best = bud;
  float most = whole;
  const auto judge = [&](uint32_t merged, Sums left, uint32_t low, uint32_t high) {
    const Sums right = total - left;
    const float a = left[kHessian] + kPenalty, b = right[kHessian] + kPenalty;
    const float product = gradient_square(left) * b + gradient_square(right) * a;
    if (product > most * (a * b) && std::min(left[kHessian], right[kHessian]) >= kLeastHessian) {
      most = product / (a * b);
      best.merged = merged, best.low = low, best.high = high, best.left = left;
    }
  };
  const float phase = uniform();
  uint32_t best_stride = 1;
  for (uint32_t m = 0; m < merged_.size(); ++m) {
    const Sums* const cells = histogram(bud) + merged_[m].first_cell;
    const float before = most;
    // Deep in a tree, the rows lie in a few cells.
    uint32_t first = 1, end = merged_[m].cells;
    while (end > first && cells[end - 1][kHessian] < kEmpty) --end;
    Sums left = {};
    while (first < end && cells[first][kHessian] < kEmpty) left += cells[first++];
    const uint32_t stride = levels_[merged_[m].column] ? 1 : 1 + (end - first) / kFirstLooks;
    const bool has_blanks = cells[0][kHessian] >= kEmpty;
    if (has_blanks) judge(m, cells[0], 0, 0);
    const auto skipped = static_cast<uint32_t>(phase * static_cast<float>(stride));
    for (uint32_t next = first, high = first + skipped; high + 1 < end; high += stride) {
      Sums run = cells[next++];
      while (next <= high) run += cells[next++];
      judge(m, left += run, 1, high);
      if (has_blanks) judge(m, left + cells[0], 0, high);
    }
    if (levels_[merged_[m].column]) {
      for (uint32_t cell = first + 1; cell + 1 < end; ++cell) judge(m, cells[cell], cell, cell);
    }
    if (most > before) best_stride = stride;
  }
  if (most > whole && best.high > 0) {
    const Bud rough = best;
    const Merged& merged = merged_[rough.merged];
    const Sums* const cells = histogram(bud) + merged.first_cell;
    Sums below = rough.left, above = rough.left;
    for (uint32_t step = 1; step < best_stride; ++step) {
      const uint32_t down = rough.high - step, up = rough.high + step;
      if (step < rough.high) judge(rough.merged, below -= cells[down + 1], rough.low, down);
      if (up + 1 < merged.cells) judge(rough.merged, above += cells[up], rough.low, up);
    }
  }
  bud = best, bud.gain = most - whole;
}

// The smaller child's histogram is filled, and the larger one's is what that leaves of the
// parent's.
std::array<Booster::Bud, 2> Booster::split(const Bud& bud, uint32_t free_histogram, bool is_last) {
  const Merged& merged = merged_[bud.merged];
  const auto root = static_cast<size_t>(starts.back());
  const auto child = static_cast<uint32_t>(nodes.size() - root);
  const uint32_t low = merged.first_bin(bud.low), end = merged.first_bin(bud.high + 1);
  const auto narrow = [](uint32_t value) { return static_cast<uint16_t>(value); };
  nodes[root + bud.node] = {narrow(merged.column), narrow(low), narrow(end - 1 - low),
                            narrow(child)};
  gains[root + bud.node] = bud.gain;
  for (uint32_t at : {child, child + 1}) nodes.push_back({0, 0, Fork::kEveryBin, narrow(at)});
  gains.resize(nodes.size());

  const uint16_t* const cells = sample_cells_.data() + bud.merged;
  const uint32_t first = merged.first_cell + bud.low, span = bud.high - bud.low;
  const size_t width = merged_.size();
  uint32_t middle = bud.begin, right = 0;
  for (uint32_t at = bud.begin; at < bud.end; ++at) {
    const uint32_t row = order_[at], is_left = cells[row * width] - first <= span;
    order_[middle] = spare_[right] = row;
    middle += is_left, right += 1 - is_left;
  }
  std::copy_n(spare_.data(), right, order_.data() + middle);

  std::array<Bud, 2> children = {
      Bud{child, bud.depth + 1, bud.begin, middle, bud.histogram, bud.left},
      Bud{child + 1, bud.depth + 1, middle, bud.end, bud.histogram, bud.total - bud.left}};
  if (is_last || bud.depth + 1 >= kMostDepth) return children;
  Bud& smaller = children[right < middle - bud.begin];
  smaller.histogram = free_histogram;
  fill_histogram(smaller);
  Sums *const rest = histogram(bud), *const part = histogram(smaller);
  for (size_t cell = 0; cell < cells_; ++cell) rest[cell] -= part[cell];
  for (Bud& each : children) find_split(each);
  return children;
}

// All rows take a step, and then all take the next, so that none waits for its own last one.
void Booster::route_rows(const Fork* tree, size_t depth) {
  constexpr size_t kBlock = 32;
  for (size_t top = 0; top < bins_.rows; top += kBlock) {
    const size_t count = std::min(kBlock, bins_.rows - top);
    const uint16_t* const bins = bins_.values + top * bins_.columns;
    uint32_t at[kBlock] = {};
    for (size_t step = 0; step < depth; ++step) {
      for (size_t r = 0; r < count; ++r) at[r] = tree[at[r]].next(bins + r * bins_.columns);
    }
    std::copy_n(at, count, reached_.data() + top);
  }
}

// A leaf takes a Newton step for all its training rows, and not only the sampled ones.
void Booster::set_leaves(Fork* tree, size_t size, auto scores) {
  std::vector<float> g(size * scores), h(size * scores), steps(size * scores);
  for (size_t row = 0; row < training_; ++row) {
    for (size_t o = 0, at = reached_[row] * scores; o < scores; ++o) {
      g[at + o] += gradients_[row * scores + o], h[at + o] += hessians_[row * scores + o];
    }
  }
  const float longest = targets_.loss == Loss::squared ? INFINITY : kLongestLogStep;
  uint16_t leaf = 0;
  for (size_t node = 0; node < size; ++node) {
    if (!tree[node].is_leaf()) continue;
    tree[node].low = leaf++;
    for (size_t at = node * scores; at < (node + 1) * scores; ++at) {
      steps[at] = settings_.rate * std::clamp(g[at] / (h[at] + kPenalty), -longest, longest);
      leaves.push_back(steps[at]);
    }
  }
  for (size_t row = 0; row < bins_.rows; ++row) {
    for (size_t o = 0; o < scores; ++o) {
      scores_[row * scores + o] += steps[reached_[row] * scores + o];
    }
  }
}

// The tree grows by the best split of any of its leaves.
void Booster::add_tree(const TreeSettings& settings) {
  settings_ = settings;
  with_count(targets_.scores, [&](auto scores) { find_gradients(scores); });
  choose_columns();
  choose_rows();
  nodes.push_back({0, 0, Fork::kEveryBin, 0});
  gains.push_back(0);
  const auto sampled = static_cast<uint32_t>(order_.size());
  std::vector<Bud> buds = {
      {0, 0, 0, sampled, 0,
       std::accumulate(sample_sums_.data(), sample_sums_.data() + sampled, Sums{})}};
  fill_histogram(buds[0]);
  find_split(buds[0]);
  uint32_t depth = 0;
  while (buds.size() < settings_.leaves) {
    Bud& best = *std::ranges::max_element(buds, {}, &Bud::gain);
    if (!(best.gain > 0)) break;
    const auto count = static_cast<uint32_t>(buds.size());
    const auto [left, right] = split(best, count, count + 1 == settings_.leaves);
    best = left, depth = std::max(depth, left.depth);
    buds.push_back(right);
  }
  Fork* const tree = nodes.data() + starts.back();
  route_rows(tree, depth);
  with_count(targets_.scores, [&](auto scores) { set_leaves(tree, 2 * buds.size() - 1, scores); });
  starts.push_back(static_cast<int64_t>(nodes.size()));
}

}  // namespace nearkin
