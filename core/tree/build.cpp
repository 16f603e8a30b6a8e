#include "tree/build.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>
#include <vector>

namespace nearkin {
namespace {

constexpr float kLargestShort = 32767;

// Smaller parts aren't worth a thread (in coordinates), or a frame of their own (in rows).
constexpr size_t kSmallestForked = size_t{1} << 14;
constexpr size_t kSmallestSubtree = 192;

// Smaller subtrees fit their frames to nine rows, since more medians would outweigh the rest.
constexpr size_t kSmallestSampled = 2048;

// Records within this share of their distance from the origin have lost 10 of float32's 24 bits.
constexpr float kSmallestExtent = 0x1p-10f;

// Also raises `most` to the magnitudes that the values had.
void round_to_shorts(float* __restrict values, float* __restrict most, size_t count) {
  for (size_t c = 0; c < count; ++c) {
    const float value = values[c], size = std::abs(value), before = most[c];
    most[c] = size > before ? size : before;
    values[c] = nearest_whole(std::copysign(size < kLargestShort ? size : kLargestShort, value));
  }
}

class Builder {
 public:
  Builder(const Dataset& data, const Kernels& kernels, const TreeOptions& options, Arena& arena,
          Team& team)
      : data_(data),
        kernels_(kernels),
        options_(options),
        arena_(arena),
        team_(team),
        columns_(data.rows.columns),
        wide_(columns_ > kMostFloatColumns),
        leaf_stride_(leaf_ids_offset(1, columns_, wide_ ? 2 : 4) + sizeof(RowId)) {
    const size_t leaf_bytes = data.distinct * leaf_stride_;
    leaves_ = take<char>(arena, leaf_bytes + kLeafOverrun);
    std::memset(leaves_ + leaf_bytes, 0, kLeafOverrun);
    // Narrow leaves are as long as their records, and replace them in place.
    float* const first = wide_ ? take<float>(scratch_, data.distinct * (columns_ + 1))
                               : reinterpret_cast<float*>(leaves_);
    all_ = {first, data.distinct, columns_};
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

  RowId id_of(const float* record) const {
    RowId id;
    std::memcpy(&id, record + columns_, sizeof id);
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
    std::mutex lock;
    float largest = 0;
    team.for_each(records.count, 1 + (size_t{1} << 16) / columns_, [&](size_t begin, size_t end) {
      std::vector<double> scratch(columns_);
      std::vector<float> most(columns_);
      for (size_t i = begin; i < end; ++i) {
        const RowId row = row_at(i);
        if (i + kAhead < end) fetch(row_at(i + kAhead));  // A subtree's rows are scattered.
        float* const record = records[i];
        kernels_.embed(data_, frame, data_.rows, row, scratch.data(), record);
        std::memcpy(record + columns_, &row, sizeof row);
        if (wide_) round_to_shorts(record, most.data(), columns_);
      }
      const std::lock_guard guard(lock);
      largest = std::max(largest, *std::max_element(most.begin(), most.end()));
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
    if (wide_) frame = rescale_frame(data_, frame.scale * 2048, storage);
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
    const double smallest = wide_ ? 256 : std::exp2(-60 / std::max(data_.space.p, 2.0));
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
    scratch.resize(std::max(scratch.size(), 4 * columns_));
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
    std::vector<float> own_scratch;
    team_.both([&] { divide(node, below, target, 2 * place + 1, depth + 1, scratch); },
               [&] { divide(node, above, target, 2 * place + 2, depth + 1, own_scratch); });
  }

  void make_child(Node& node, size_t slot, Records records, size_t depth,
                  std::vector<float>& scratch) {
    float *low = scratch.data(), *high = low + columns_;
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
      node.child[slot] =
          wide_ ? make_leaf<int16_t>(records, scratch) : make_leaf<float>(records, scratch);
    } else if (reframed) {
      Team alone(1, [] {});
      const Frame frame = embed_all(records, [&](size_t i) { return id_of(records[i]); }, alone);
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
    for (size_t i = 0, step = 1 + kSmallestForked / columns_; i < records.count; i += step) {
      if (i > 0) team_.check_in();
      const size_t count = std::min(step, records.count - i);
      radius = std::max(radius,
                        kernels_.farthest(data_.space, records[i], count, columns_, centre.data()));
    }
    bounds_of(node)[columns_ * kFanOut + slot] = rounded_up(radius);
  }

  template <class Coordinate>
  const void* make_leaf(Records records, std::vector<float>& scratch) const {
    const size_t size = records.count, words = size * (columns_ + 1);
    char* const leaf =
        leaves_ + static_cast<size_t>(records.first - all_.first) / (columns_ + 1) * leaf_stride_;
    if (!wide_) {
      scratch.resize(std::max(scratch.size(), words));
      std::memcpy(scratch.data(), records.first, words * sizeof(float));
      records.first = scratch.data();
    }
    Coordinate* values = reinterpret_cast<Coordinate*>(leaf);
    for (size_t c = 0; c < columns_; ++c) {
      for (size_t i = 0; i < size; ++i) *values++ = static_cast<Coordinate>(records[i][c]);
    }
    char* const ids = leaf + leaf_ids_offset(size, columns_, sizeof(Coordinate));
    for (size_t i = 0; i < size; ++i) {
      std::memcpy(ids + i * sizeof(RowId), records[i] + columns_, sizeof(RowId));
    }
    return leaf;
  }

  const Dataset& data_;
  const Kernels& kernels_;
  const TreeOptions options_;
  Arena& arena_;
  std::mutex arena_lock_;
  Arena scratch_;
  Team& team_;
  const size_t columns_;
  const bool wide_;
  const size_t leaf_stride_;  // bytes per row
  char* leaves_;
  Records all_;
};

}  // namespace

Tree build_tree(const Dataset& data, const Kernels& kernels, const TreeOptions& options,
                Arena& arena, Team& team) {
  require(options.bound == Bound::box || data.metric.p >= 1, "balls need p >= 1");
  require(options.bound == Bound::box || !data.metric.periods, "balls don't wrap");
  require(options.leaf_size > 0 && options.leaf_size <= data.rows.rows, "bad leaf size");
  return {options.bound, Builder(data, kernels, options, arena, team).build()};
}

}  // namespace nearkin
