// Depth-first search of a tree, nearest child first.
#pragma once

#include "norms.hpp"
#include "search.hpp"

namespace nearkin {
namespace {

// kColumns is the number of columns, or 0 to read it at run time. Coordinate is the leaves' type.
template <class Arithmetic, class Coordinate, size_t kColumns = 0>
class TreeWalk {
 public:
  TreeWalk(const Job& job, const Tree& tree, Task& task, Arithmetic powers)
      : job_(job), tree_(tree), task_(task), columns_(job.queries.columns) {
    search_.allocate(job, task, 192);
    search_.gauge = make_gauge(*job.data, powers);
    coordinates_ = take<float>(*task.arena, columns());
    scratch_ = take<double>(*task.arena, columns());
  }

  void run() {
    constexpr size_t kAhead = 4;
    for (size_t i = 0; i < task_.query_count; ++i) {
      if (i + kAhead < task_.query_count) {
        const size_t later = task_.queries[i + kAhead];
        prefetch(row_address(job_.queries, later), row_bytes(job_.queries));
      }
      query_ = task_.queries[i];
      expect(*job_.results, query_);
      search_.start(query_);
      proven_ = true;
      walk(tree_.top);
      if (!proven_) {
        search_.start_again();
        walk(tree_.top);
      }
      deliver(*job_.results, query_, search_.exact.found);
      if (task_.work.verified > job_.most_verified) return;
    }
  }

 private:
  static constexpr size_t kNodeVectors = kFanOut / kLanes;
  static constexpr size_t kNodesPerCheck = 256;
  static constexpr int32_t kSlotBits = kFanOut - 1;

  NEARKIN_INLINE size_t columns() const { return kColumns ? kColumns : columns_; }

  NEARKIN_INLINE void aim(const Frame& frame) {
    frame_ = &frame;
    if (job_.data->metric.form == Form::cosine) {
      embed(*job_.data, frame, job_.queries, query_, scratch_, coordinates_);
    } else {
      place_in_frame(search_.exact.point, columns(), frame, coordinates_);
    }
    search_.gauge.aim(frame, coordinates_, sizeof(Coordinate) == sizeof(float) ? 0 : 0.501);
    search_.begin();
  }

  void walk(const Subtree& subtree) {
    aim(subtree.frame);
    visit(*subtree.root);
    proven_ &= search_.finish();
  }

  // Sums of different frames can't be compared, so only verified neighbours pass between them.
  NEARKIN_APART void descend(const Subtree& subtree) {
    const Frame& outer = *frame_;
    proven_ &= search_.finish();
    walk(subtree);
    aim(outer);
  }

  // The sums from the query to the nearest point of each child's box.
  NEARKIN_INLINE Floats box_sums(const float* bounds) const {
    Floats sums = {};
    for (size_t c = 0; c < columns(); ++c, bounds += 2 * kFanOut) {
      const Floats query = splat(coordinates_[c]);
      const Floats nearest =
          lesser(greater(query, load<Floats>(bounds)), load<Floats>(bounds + kFanOut));
      sums = search_.gauge.powers.add(sums, nearest - query);
    }
    return sums;
  }

  // By the triangle inequality: the distance to each child's centre, rounded down, less its radius.
  NEARKIN_APART Floats ball_sums(const float* bounds, Floats& to_centres) const {
    const auto& gauge = search_.gauge;
    Floats sums = {};
    for (size_t c = 0; c < columns(); ++c, bounds += kFanOut) {
      sums = gauge.powers.add(sums, load<Floats>(bounds) - coordinates_[c]);
    }
    to_centres = sums = lesser(sums, splat(0x1p126f));
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const double sum =
          greater(sums[lane] / gauge.growth - gauge.powers.underflow(columns()), 0.0);
      const double gap = gauge.powers.root(sum) * (1 - 0x1p-22) - bounds[lane];
      sums[lane] = static_cast<float>(gauge.powers.raise(greater(gap, 0.0)));
    }
    return sums;
  }

  // A child's key is its sum's bits with the slot in place of the lowest three. That only rounds it
  // down, and the least key then names the nearest child.
  NEARKIN_APART void visit(const Node& node) {
    if (++task_.work.nodes % kNodesPerCheck == 0) check_in(*job_.team);
    if (tree_.bound == Bound::ball) return visit_balls(node);
    Ints keys[kNodeVectors];
    for (size_t v = 0; v < kNodeVectors; ++v) {
      keys[v] = keys_of(node, v, box_sums(node_bounds(node) + v * kLanes));
    }
    for (int32_t key; (key = take_least(keys)) != INT32_MAX;) {
      if ((key & ~kSlotBits) > bits_as<int32_t>(search_.limit)) return;
      enter(node, static_cast<size_t>(key & kSlotBits));
    }
  }

  // Balls overlap, and many bounds are 0, so they are ordered by their centres instead.
  NEARKIN_APART void visit_balls(const Node& node) {
    Ints keys[kNodeVectors];
    float sums[kFanOut];
    for (size_t v = 0; v < kNodeVectors; ++v) {
      Floats to_centres;
      store(sums + v * kLanes, ball_sums(node_bounds(node) + v * kLanes, to_centres));
      keys[v] = keys_of(node, v, to_centres);
    }
    for (int32_t key; (key = take_least(keys)) != INT32_MAX;) {
      const auto slot = static_cast<size_t>(key & kSlotBits);
      if (sums[slot] <= search_.limit) enter(node, slot);
    }
  }

  static NEARKIN_INLINE Ints keys_of(const Node& node, size_t vector, Floats sums) {
    const Ints slots = lane_numbers() + static_cast<int32_t>(vector * kLanes);
    const Ints empty = (load<Ints>(node.size + vector * kLanes) == 0) & INT32_MAX;
    return (bits_as<Ints>(sums) & ~kSlotBits) | slots | empty;
  }

  static NEARKIN_INLINE int32_t take_least(Ints (&keys)[kNodeVectors]) {
    const Ints least = across_lanes(lesser(keys[0], keys[kNodeVectors - 1]),
                                    [](Ints a, Ints b) { return lesser(a, b); });
    for (Ints& vector : keys) vector |= (vector == least) & INT32_MAX;
    return least[0];
  }

  NEARKIN_INLINE void enter(const Node& node, size_t slot) {
    if (node.kind[slot] == Child::leaf) {
      scan_leaf(static_cast<const Coordinate*>(node.child[slot]), node.size[slot]);
    } else if (node.kind[slot] == Child::node) {
      visit(*static_cast<const Node*>(node.child[slot]));
    } else {
      descend(*static_cast<const Subtree*>(node.child[slot]));
    }
  }

  NEARKIN_INLINE void scan_leaf(const Coordinate* values, size_t size) {
    const char* const ids = reinterpret_cast<const char*>(values) +
                            leaf_ids_offset(size, columns(), sizeof(Coordinate));
    task_.work.screened += size;
    for (size_t begin = 0; begin < size; begin += kMostAppended) {
      const size_t end = lesser(size, begin + kMostAppended);
      const Floats limit = splat(search_.limit);
      for (size_t i = begin; i < end; i += 2 * kLanes) {
        Floats sums[2] = {};
        const Coordinate* column = values + i;
        for (size_t c = 0; c < columns(); ++c, column += size) {
          const Floats query = splat(coordinates_[c]);
          sums[0] = search_.gauge.powers.add(sums[0], query - load_floats(column));
          sums[1] = search_.gauge.powers.add(sums[1], query - load_floats(column + kLanes));
        }
        const unsigned present = (1u << lesser(end - i, 2 * kLanes)) - 1;
        const unsigned near =
            (lane_bits(sums[0] <= limit) | lane_bits(sums[1] <= limit) << kLanes) & present;
        // With few columns most leaves have a hit, and a branch would only be mispredicted.
        if (kColumns == 0 && near == 0) continue;
        const char* const id = ids + i * sizeof(RowId);
        search_.list.append(near & first_lanes(kLanes), sums[0], sums[0], load<Ints>(id));
        search_.list.append(near >> kLanes, sums[1], sums[1], load<Ints>(id + kVectorBytes));
      }
      if (search_.list.size == search_.seen) continue;
      if constexpr (kColumns > 0) {  // verifying comes soon, and would wait for these rows
        for (size_t i = search_.seen; i < search_.list.size; ++i) {
          __builtin_prefetch(rows_ + search_.list.rows[i] * row_bytes_);
        }
      }
      search_.update();
    }
  }

  const Job& job_;
  const Tree& tree_;
  Task& task_;
  const size_t columns_;
  const char* const rows_ = row_address(job_.data->rows, 0);
  const size_t row_bytes_ = row_bytes(job_.data->rows);
  Search<SumGauge<Arithmetic>, false> search_;
  size_t query_ = 0;
  const Frame* frame_ = nullptr;
  float* coordinates_;
  double* scratch_;
  bool proven_ = true;
};

void search_tree(const Job& job, const Tree& tree, Task& task) {
  const size_t columns = job.queries.columns;
  if (job.data->space.norm == Norm::l2) {
    using L2 = Powers<Norm::l2>;
    if (columns == 1) return TreeWalk<L2, float, 1>(job, tree, task, {2}).run();
    if (columns == 2) return TreeWalk<L2, float, 2>(job, tree, task, {2}).run();
    if (columns == 3) return TreeWalk<L2, float, 3>(job, tree, task, {2}).run();
    if (columns == 4) return TreeWalk<L2, float, 4>(job, tree, task, {2}).run();
  }
  with_powers(job.data->space, [&]<class Arithmetic>(Arithmetic powers) {
    if (columns <= kMostFloatColumns)
      return TreeWalk<Arithmetic, float>(job, tree, task, powers).run();
    TreeWalk<Arithmetic, int16_t>(job, tree, task, powers).run();
  });
}

}  // namespace
}  // namespace nearkin
