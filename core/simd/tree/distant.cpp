// The nearest rows of a query that is so far away that float32 can't tell their distances apart.
//
// The boxes are still good, since rows lie near their frame's origin. So this walk takes the query
// and the bounds in double, and verifies every row of the leaves that it reaches.
#include "simd/tree/queries.hpp"

namespace nearkin {
namespace {

class DistantWalk {
 public:
  DistantWalk(Task& task, Exact& exact, double* gaps)
      : task_(task), data_(*task.data), exact_(exact), columns_(data_.rows.columns), gaps_(gaps) {
    // This covers the roundings of a bound and of the canonical distance, and those of w^(1/p).
    const double roundings = 8 * static_cast<double>(columns_ + 16) / lesser(data_.metric.p, 1.0);
    shrink_ = 1 - (roundings + (data_.metric.weights ? 512 : 0)) * kDoubleRounding;
  }

  void visit(const Node& node, const Frame& frame) {
    if (++task_.work.nodes % 1024 == 0) check_in(*task_.team);
    double lower[kFanOut];
    bound_children(node, frame, lower);
    for (unsigned left = (1u << kFanOut) - 1; left;) {
      auto slot = static_cast<size_t>(__builtin_ctz(left));
      for (size_t s = slot + 1; s < kFanOut; ++s) {
        slot = (left >> s & 1) && lower[s] < lower[slot] ? s : slot;
      }
      left &= ~(1u << slot);
      if (lower[slot] > proxy_radius(data_, exact_.found.worst.distance) * frame.scale) return;
      if (node.size[slot] == 0) continue;
      if (node.kind[slot] == Child::leaf) {
        verify(task_, {leaf_rows(node, slot, columns_), 0, node.size[slot]}, exact_);
        settle(exact_.found);
      } else if (node.kind[slot] == Child::node) {
        visit(inner_node(node, slot), frame);
      } else {
        visit(inner_node(node, slot), static_cast<const Subtree*>(node.child[slot])->frame);
      }
    }
  }

 private:
  // Proxy distances that none of the children's rows is below, before they were rounded.
  void bound_children(const Node& node, const Frame& frame, double (&lower)[kFanOut]) const {
    const double grain = columns_ > kMostFloatColumns ? kWholeRounding : 64.0 * kSmallestFloat;
    const float* bounds = node_bounds(node);
    for (size_t c = 0; c < columns_; ++c, bounds += 2 * kFanOut) {
      const double moved = (exact_.point[c] - frame.origin[c]) * frame.factor[c];
      const double value = lesser(greater(moved, -frame.farthest), frame.farthest);
      for (size_t s = 0; s < kFanOut; ++s) {
        const double low = bounds[s], high = bounds[kFanOut + s];
        const double rounding = 2.0 * kFloatRounding * greater(-low, high) + grain;
        gaps_[c * kFanOut + s] = greater(greater(low - value, value - high) - rounding, 0.0);
      }
    }
    const double p = data_.metric.p;
    for (size_t s = 0; s < kFanOut; ++s) {
      double largest = 0, sum = 0;
      const auto gap = [&](size_t c) { return gaps_[c * kFanOut + s]; };
      for (size_t c = 0; c < columns_; ++c) {
        largest = greater(largest, gap(c));
        sum += p == 2 ? gap(c) * gap(c) : gap(c);
      }
      if (p == 1 || p == 2) {
        lower[s] = p == 2 ? square_root(sum) : sum;
      } else if (p == kInfinity || largest == 0) {
        lower[s] = largest;
      } else {
        sum = 0;
        for (size_t c = 0; c < columns_; ++c) sum += __builtin_pow(gap(c) / largest, p);
        lower[s] = largest * lesser(__builtin_pow(sum, 1 / p), 0x1p500);
      }
      lower[s] *= shrink_;
    }
  }

  Task& task_;
  const Dataset& data_;
  Exact& exact_;
  const size_t columns_;
  double* const gaps_;
  double shrink_;
};

}  // namespace

void NEARKIN_LEVEL::search_from_afar(const Tree& tree, Task& task, Exact& exact, double* scratch) {
  DistantWalk(task, exact, scratch).visit(*tree.top.root, tree.top.frame);
}

}  // namespace nearkin
