#include "tree/build.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

namespace nearkin {
namespace {

constexpr size_t kMostBuckets = size_t{1} << 14;

constexpr size_t kGroup = 8;

// The tree's upper splits, in the rows' own units.
class UpperSplits {
 public:
  // A part of at most `enough` rows is one bucket.
  UpperSplits(const Tree& tree, size_t enough) : enough_(enough), splits_(1), buckets_(1) {
    add(0, *tree.top.root, 0, tree.top.frame);
  }

  size_t bucket_count() const { return bucket_count_; }

  // Finds the buckets of a group of points, side by side so that their waits overlap.
  template <class T>
  void find(const T* const (&points)[kGroup], size_t count, uint32_t* buckets) const {
    uint32_t at[kGroup] = {};
    for (uint32_t sum = 1, before = 0; sum != before;) {
      before = std::exchange(sum, 0);
      for (size_t m = 0; m < kGroup; ++m) {
        const Fork& split = splits_[at[m]];
        sum += at[m] = split.below + (points[m][split.axis] > split.pivot);
      }
    }
    for (size_t m = 0; m < count; ++m) buckets[m] = buckets_[at[m]];
  }

 private:
  // What lies above the pivot comes next after `below`. A bucket leads to itself.
  struct Fork {
    double pivot;
    uint32_t axis, below;
  };

  void add(uint32_t at, const Node& node, size_t place, const Frame& frame) {
    const size_t width = kFanOut / std::bit_floor(place + 1), slot = (place + 1) * width - kFanOut;
    const size_t rows = std::accumulate(node.size + slot, node.size + slot + width, size_t{0});
    if (rows <= enough_ || (width == 1 && node.kind[slot] == Child::leaf)) {
      splits_[at] = {kInfinity, 0, at};
      buckets_[at] = bucket_count_++;
    } else if (width == 1) {
      const auto* const subtree = static_cast<const Subtree*>(node.child[slot]);
      add(at, inner_node(node, slot), 0, node.kind[slot] == Child::node ? frame : subtree->frame);
    } else if (node.size[slot + width / 2] == 0) {
      add(at, node, 2 * place + 1, frame);
    } else {
      const uint32_t axis = node.axis[place], below = static_cast<uint32_t>(splits_.size());
      splits_.resize(below + 2);
      buckets_.resize(below + 2);
      splits_[at] = {frame.origin[axis] + node.pivot[place] / frame.factor[axis], axis, below};
      for (uint32_t side = 0; side < 2; ++side)
        add(below + side, node, 2 * place + 1 + side, frame);
    }
  }

  const size_t enough_;
  std::vector<Fork> splits_;
  std::vector<uint32_t> buckets_;
  uint32_t bucket_count_ = 0;
};

// Calls visit(row) for each held row under the node, in the order of the leaves.
template <class Visit>
void for_each_row(const Node& node, size_t columns, Visit& visit) {
  for (size_t slot = 0; slot < kFanOut; ++slot) {
    if (node.size[slot] == 0) continue;
    if (node.kind[slot] != Child::leaf) {
      for_each_row(inner_node(node, slot), columns, visit);
      continue;
    }
    const RowId* const rows = leaf_rows(node, slot, columns);
    std::for_each(rows, rows + node.size[slot], std::ref(visit));
  }
}

}  // namespace

// A counting sort, in which each thread counts and then places a stretch of its own.
const size_t* order_queries(const Dataset& data, const Kernels& kernels, const Tree& tree,
                            const Matrix& queries, size_t most_buckets, Arena& arena, Team& team) {
  const size_t wanted = std::clamp<size_t>(most_buckets, 1, kMostBuckets);
  const Node& root = *tree.top.root;
  const UpperSplits splits(tree,
                           2 * std::accumulate(root.size, root.size + kFanOut, size_t{0}) / wanted);
  const size_t buckets = splits.bucket_count(), columns = queries.columns;
  const size_t stretch = std::max<size_t>(2048, (queries.rows + team.size() - 1) / team.size());
  const size_t stretches = (queries.rows + stretch - 1) / stretch;
  std::vector<size_t> starts(stretches * buckets);
  size_t* const order = take<size_t>(arena, queries.rows);
  Arena keys_arena;
  uint32_t* const keys = take<uint32_t>(keys_arena, queries.rows);
  const Frame& frame = tree.top.frame;
  const bool cosine = data.metric.form == Form::cosine, as_given = !cosine && !frame.periods;

  team.for_each(queries.rows, stretch, [&](size_t begin, size_t end) {
    const auto find_all = [&](auto point_of) {
      size_t* const counts = &starts[begin / stretch * buckets];
      for (size_t first = begin; first < end; first += kGroup) {
        if ((first - begin) % 4096 == 0) team.check_in();
        const size_t count = std::min(kGroup, end - first);
        decltype(point_of(0, 0)) points[kGroup];
        for (size_t m = 0; m < kGroup; ++m) points[m] = point_of(std::min(first + m, end - 1), m);
        splits.find(points, count, keys + first);
        for (size_t q = first; q < first + count; ++q) ++counts[keys[q]];
      }
    };
    const auto find_in = [&]<class T>(const T* values) {
      find_all([&](size_t q, size_t) { return values + q * columns; });
    };
    if (as_given && queries.element == Element::float64)
      return find_in(static_cast<const double*>(queries.data));
    if (as_given && queries.element == Element::float32)
      return find_in(static_cast<const float*>(queries.data));
    std::vector<double> group(kGroup * columns);
    find_all([&](size_t q, size_t m) -> const double* {
      double* const point = &group[m * columns];
      widen_row(queries, q, point);
      if (cosine) kernels.normalise(point, columns);
      for (size_t c = 0; frame.periods && c < columns; ++c) {
        point[c] = frame.origin[c] + shortest_offset(point[c] - frame.origin[c], frame.periods[c]);
      }
      return point;
    });
  });
  for (size_t bucket = 0, total = 0; bucket < buckets; ++bucket) {
    for (size_t s = 0; s < stretches; ++s)
      total += std::exchange(starts[s * buckets + bucket], total);
  }
  team.for_each(queries.rows, stretch, [&](size_t begin, size_t end) {
    size_t* const next = &starts[begin / stretch * buckets];
    for (size_t q = begin; q < end; ++q) order[next[keys[q]]++] = q;
  });
  return order;
}

const size_t* order_own_rows(const Dataset& data, const Tree& tree, RowId* positions,
                             Arena& arena) {
  size_t* const order = take<size_t>(arena, data.rows.rows);
  auto place = [&, next = order, position = RowId{0}](RowId row) mutable {
    for (; row != kNoRow; row = data.next_copy ? data.next_copy[row] : kNoRow) {
      *next++ = row;
      if (positions) positions[row] = position;
    }
    ++position;
  };
  for_each_row(*tree.top.root, data.rows.columns, place);
  return order;
}

}  // namespace nearkin
