#include "tree/build.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>
#include <vector>

#include "support/transpose.hpp"

namespace nearkin {
namespace {

// Smaller parts aren't worth a thread (in coordinates), or a frame of their own (in rows).
constexpr size_t kSmallestForked = size_t{1} << 14;
constexpr size_t kSmallestSubtree = 192;

// Smaller subtrees fit their frames to nine rows, since more medians would outweigh the rest.
constexpr size_t kSmallestSampled = 2048;

// Records within this share of their distance from the origin have lost 10 of float32's 24 bits.
constexpr float kSmallestExtent = 0x1p-10f;

template <class Coordinate>
class Builder {
  using Records = nearkin::Records<Coordinate>;
  static constexpr bool kWide = sizeof(Coordinate) < sizeof(float);

 public:
  Builder(const Dataset& data, const Kernels& kernels, const TreeOptions& options, Arena& arena,
          Team& team)
      : data_(data),
        kernels_(kernels),
        options_(options),
        arena_(arena),
        team_(team),
        columns_(data.rows.columns),
        all_{nullptr, data.distinct, columns_} {
    all_.first = take<Coordinate>(arena, all_.count * all_.stride() + kLeafOverrun);
    std::memset(all_[all_.count], 0, kLeafOverrun);
  }

  Subtree build() {
    std::vector<float> scratch;
    const auto row_at = [&](size_t i) { return held_row(data_, i); };
    const Frame frame = embed_all(all_, row_at, team_);
    return make_subtree(frame, *make_node(all_, 0, scratch));
  }

 private:
  template <class T>
  T* keep(size_t count) {
    const std::lock_guard lock(arena_lock_);
    return take<T>(arena_, count);
  }

  static RowId id_of(Records records, size_t i) {
    RowId id;
    std::memcpy(&id, records.id(i), sizeof id);
    return id;
  }

  // GCC drops a call of a function that only prefetches, unless it is inlined first.
  __attribute__((always_inline)) void fetch(RowId row) const {
    const char* const first = static_cast<const char*>(row_address(data_.rows, row));
    const size_t bytes = std::min<size_t>(row_bytes(data_.rows), 1024);
    for (size_t at = 0; at < bytes; at += 64) __builtin_prefetch(first + at);
  }

  // Writes the records in the frame, and returns the largest magnitude if it matters.
  template <class RowAt>
  float embed_in(const Frame& frame, Records records, RowAt row_at, Team& team) const {
    constexpr size_t kAhead = 4;
    const bool is_in_order = records.count == data_.rows.rows && &team == &team_;
    const size_t group = 1 + 2048 / columns_;
    std::mutex lock;
    float largest = 0;
    team.for_each(records.count, 32 * group, [&](size_t begin, size_t end) {
      std::vector<double> scratch(columns_);
      std::vector<float> unrounded(kWide ? group * columns_ : 0);
      float most = 0;
      if (is_in_order)
        populate(records[begin], (end - begin) * records.stride() * sizeof(Coordinate));
      for (size_t first = begin; first < end; first += group) {
        const size_t count = std::min(group, end - first), stride = columns_ + !kWide;
        float* const points = kWide ? unrounded.data() : reinterpret_cast<float*>(records[first]);
        if (is_in_order)
          kernels_.embed_rows(data_, frame, data_.rows, first, count, stride, scratch.data(),
                              points);
        for (size_t i = first; i < first + count; ++i) {
          const RowId row = row_at(i);
          std::memcpy(records.id(i), &row, sizeof row);
          if (is_in_order) continue;
          if (i + kAhead < end) fetch(row_at(i + kAhead));
          kernels_.embed(data_, frame, data_.rows, row, scratch.data(),
                         points + (i - first) * stride);
        }
        if constexpr (kWide) {
          most = std::max(most, kernels_.round_to_shorts(points, count, columns_, records.stride(),
                                                         records[first]));
        }
      }
      const std::lock_guard guard(lock);
      largest = std::max(largest, most);
    });
    return largest;
  }

  // Fits a frame to the rows and writes their records. Wide rows become whole numbers that fit
  // int16.
  template <class RowAt>
  Frame embed_all(Records records, RowAt row_at, Team& team) {
    double* const storage = keep<double>(2 * columns_);
    const size_t step =
        records.count < all_.count && records.count < kSmallestSampled ? records.count / 9 : 1;
    const auto sampled = [&](size_t i) { return row_at(i * step); };
    Frame frame = fit_frame(data_, kernels_, records.count / step, sampled, storage);
    if (kWide) frame = rescale_frame(data_, frame.scale * 2048, storage);
    float largest = embed_in(frame, records, row_at, team);
    if (largest > kLargestShort) {
      frame = rescale_frame(data_, frame.scale * (kLargestShort - 1) / largest, storage);
      largest = embed_in(frame, records, row_at, team);
    }
    if (largest > kLargestShort)
      frame.farthest = kLargestShort;  // queries are clamped as rows were
    return frame;
  }

  Subtree make_subtree(const Frame& frame, const Node& root) {
    float* const largest = keep<float>(columns_);
    const float* const bounds = node_bounds(root);
    for (size_t c = 0; c < columns_; ++c) {
      double most = 0;
      for (size_t slot = 0; slot < kFanOut; ++slot) {
        const auto at = [&](size_t group) -> double {
          return std::abs(bounds[group * kFanOut + slot]);
        };
        most = std::max(most, options_.bound == Bound::box ? std::max(at(2 * c), at(2 * c + 1))
                                                           : at(c) + at(columns_));
      }
      largest[c] = rounded_up(most);
    }
    const bool unclamped = *std::max_element(largest, largest + columns_) < frame.farthest / 2;
    return {frame, &root, largest, unclamped && keeps_distances(data_, frame)};
  }

  // Whether the records lie so close together that rounding hides their distances.
  bool needs_own_frame(Records records, float* low, float* high) const {
    if (records.count < kSmallestSubtree) return false;
    measure(records, 12, low, high);
    float extent = 0, magnitude = 0;
    for (size_t c = 0; c < columns_; ++c) {
      extent = std::max(extent, high[c] - low[c]);
      magnitude = std::max(magnitude, std::abs(low[c]));
    }
    const double smallest = kWide ? 256 : std::exp2(-60 / std::max(data_.space.p, 2.0));
    return extent < magnitude * kSmallestExtent || extent < smallest;
  }

  const Node* make_node(Records records, size_t depth, std::vector<float>& scratch) {
    const size_t floats = kFanOut * (options_.bound == Bound::box ? 2 * columns_ : columns_ + 1);
    Node* const node = new (keep<char>(sizeof(Node) + floats * sizeof(float))) Node{};
    std::fill_n(bounds_of(*node), floats, 0.0f);
    std::fill_n(node->pivot, kFanOut - 1, kInfinity);
    // Children are sized so that the levels below come out full, and only the top is sparse.
    size_t target = options_.leaf_size;
    while (target * kFanOut * 3 / 2 < records.count) target *= kFanOut;
    divide(*node, records, target, 0, depth, scratch);
    std::exclusive_scan(node->size, node->size + kFanOut, node->before, uint32_t{0});
    return node;
  }

  static float* bounds_of(Node& node) { return reinterpret_cast<float*>(&node + 1); }

  // `place` numbers the splits of a node, and after them its slots, as a binary heap does.
  void divide(Node& node, Records records, size_t target, size_t place, size_t depth,
              std::vector<float>& scratch) {
    scratch.resize(std::max(scratch.size(), 4 * records.stride()));
    if (place >= kFanOut - 1 || records.count <= target) {
      while (place < kFanOut - 1) place = 2 * place + 1;
      return make_child(node, place - (kFanOut - 1), records, depth, scratch);
    }
    const Split split =
        split_records(records, options_.axis, options_.pivot, depth, scratch.data());
    node.axis[place] = split.axis;
    node.pivot[place] = split.pivot;
    const Records below = records.part(0, split.below),
                  above = records.part(split.below, records.count);
    if (records.count * columns_ < 2 * kSmallestForked) {
      divide(node, below, target, 2 * place + 1, depth + 1, scratch);
      return divide(node, above, target, 2 * place + 2, depth + 1, scratch);
    }
    team_.for_each(2, 1, [&](size_t side, size_t) {
      std::vector<float> own_scratch;
      divide(node, side ? above : below, target, 2 * place + 1 + side, depth + 1, own_scratch);
    });
  }

  void make_child(Node& node, size_t slot, Records records, size_t depth,
                  std::vector<float>& scratch) {
    float *low = scratch.data(), *high = low + records.stride();
    const bool boxed = options_.bound == Bound::box;
    // A little over the leaf size is better left whole than given a node of its own.
    const bool leaf = records.count <= options_.leaf_size * 2;
    const bool reframed = !leaf && needs_own_frame(records, low, high);
    node.size[slot] = static_cast<uint32_t>(records.count);
    node.kind[slot] = leaf ? Child::leaf : reframed ? Child::subtree : Child::node;

    if (!boxed) set_ball(node, slot, records);
    if (boxed && (leaf || reframed)) {
      measure(records, records.count, low, high);
      for (size_t c = 0; c < columns_; ++c) set_box(node, slot, c, low[c], high[c]);
    }
    if (leaf) {
      make_leaf(records, scratch);
      node.child[slot] = records.first;
    } else if (reframed) {
      Team alone(1, [] {});
      const Frame frame = embed_all(records, [&](size_t i) { return id_of(records, i); }, alone);
      node.child[slot] =
          new (keep<Subtree>(1)) Subtree(make_subtree(frame, *make_node(records, depth, scratch)));
    } else {
      const Node* const child = make_node(records, depth, scratch);
      node.child[slot] = child;
      if (boxed) enclose(node, slot, *child);
    }
  }

  static void set_box(Node& node, size_t slot, size_t column, float low, float high) {
    bounds_of(node)[2 * column * kFanOut + slot] = low;
    bounds_of(node)[(2 * column + 1) * kFanOut + slot] = high;
  }

  void enclose(Node& node, size_t slot, const Node& child) const {
    const float* bounds = node_bounds(child);
    for (size_t c = 0; c < columns_; ++c, bounds += 2 * kFanOut) {
      float low = bounds[0], high = bounds[kFanOut];
      for (size_t s = 1; s < kFanOut; ++s) {
        const size_t filled = child.size[s] > 0 ? s : 0;
        low = std::min(low, bounds[filled]);
        high = std::max(high, bounds[kFanOut + filled]);
      }
      set_box(node, slot, c, low, high);
    }
  }

  void set_ball(Node& node, size_t slot, Records records) const {
    std::vector<double> centre(columns_);
    for (size_t i = 0; i < records.count; ++i) {
      for (size_t c = 0; c < columns_; ++c) centre[c] += records[i][c];
    }
    for (size_t c = 0; c < columns_; ++c) {
      const auto mean = static_cast<float>(centre[c] / static_cast<double>(records.count));
      centre[c] = bounds_of(node)[c * kFanOut + slot] = mean;
    }
    double radius = 0;
    std::vector<float> points;
    for (size_t first = 0, step = 1 + kSmallestForked / columns_; first < records.count;
         first += step) {
      if (first > 0) team_.check_in();
      const size_t count = std::min(step, records.count - first);
      points.resize(count * columns_);
      for (size_t i = 0; i < count; ++i)
        std::copy_n(records[first + i], columns_, &points[i * columns_]);
      radius = std::max(
          radius, kernels_.farthest(data_.space, points.data(), count, columns_, centre.data()));
    }
    bounds_of(node)[columns_ * kFanOut + slot] = rounded_up(radius);
  }

  // Puts the leaf in its records' place.
  void make_leaf(Records records, std::vector<float>& scratch) const {
    const size_t size = records.count, stride = records.stride();
    Coordinate* const leaf = records.first;
    scratch.resize(std::max(scratch.size(), size * stride / Records::kPerId));
    records.first =
        static_cast<Coordinate*>(std::memcpy(scratch.data(), leaf, size * stride * sizeof *leaf));
    // Beside floats an id is one more column, which is moved as bits.
    using Moved = std::conditional_t<kWide, int16_t, RowId>;
    const auto line = [&](size_t i) { return reinterpret_cast<const Moved*>(records[i]); };
    transpose_lines(line, size, columns_ + !kWide, reinterpret_cast<Moved*>(leaf));
    char* const ids = reinterpret_cast<char*>(leaf) + leaf_ids_offset(size, columns_, sizeof *leaf);
    for (size_t i = 0; kWide && i < size; ++i)
      std::memcpy(ids + i * sizeof(RowId), records.id(i), sizeof(RowId));
  }

  const Dataset& data_;
  const Kernels& kernels_;
  const TreeOptions options_;
  Arena& arena_;
  std::mutex arena_lock_;
  Team& team_;
  const size_t columns_;
  Records all_;
};

}  // namespace

Tree build_tree(const Dataset& data, const Kernels& kernels, const TreeOptions& options,
                Arena& arena, Team& team) {
  require(options.bound == Bound::box || data.metric.p >= 1, "balls need p >= 1");
  require(options.bound == Bound::box || !data.metric.periods, "balls don't wrap");
  require(options.leaf_size > 0 && options.leaf_size <= data.rows.rows, "bad leaf size");
  return {options.bound, data.rows.columns > kMostFloatColumns
                             ? Builder<int16_t>(data, kernels, options, arena, team).build()
                             : Builder<float>(data, kernels, options, arena, team).build()};
}

}  // namespace nearkin
