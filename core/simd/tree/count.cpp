// The totals of a tree's rows in bins of distance, for a batch of queries at once.
//
// Each edge of a bin has two limits: a sum above the outer one is proven beyond the edge, and one
// up to the inner one is proven within it. A child whose lower and upper bounds so fall in one bin
// is added whole, and a row likewise. Only a row between an edge's two limits is verified.
//
// A row weighs the same for every query, so of a filter this takes only the mask and the own rows.
#include "simd/tree/bounds.hpp"

namespace nearkin {
namespace {

// The part of the walk that is the same for every norm.
class Tally {
 protected:
  // A query, and the bins from `first` to `last` in which a node's rows may lie. The bin past the
  // last edge holds the rows that are beyond the radius.
  struct Entry {
    uint32_t member;  // the query's place in the batch
    uint32_t first, last;
  };

  // A batch's queries in one frame. Queries with the same edges share their limits.
  struct Placed {
    float* points;
    float* images;
    float* inner;
    float* outer;
    Placed* below;
  };

  Tally(size_t most_in_flight, Task& task)
      : task_(task),
        data_(*task.data),
        bins_(task.needs.bins),
        capacity_(lesser(task.count, bins_.pooled
                                         ? most_in_flight
                                         : lesser(most_in_flight, 1 + kMostTotals / bins_.count))),
        limit_step_(bins_.edges ? 0 : 1),
        total_step_(bins_.pooled ? 0 : bins_.count + 1),
        is_weighted_(bins_.weights || task.filter.mask || data_.next_copy),
        exact_(make_exact(task)),
        totals_(take<Total>(*task.arena, bins_.pooled ? bins_.count + 1 : capacity_ * total_step_)),
        positions_(task.positions ? take<int32_t>(*task.arena, capacity_) : nullptr) {}

  NEARKIN_INLINE Total* totals(uint32_t member) const { return totals_ + member * total_step_; }

  NEARKIN_INLINE const double* edges(uint32_t member) const {
    return bins_.edges ? bins_.edges : task_.radii + numbers_[member];
  }

  NEARKIN_APART void start_batch(const size_t* numbers, size_t size, Entry* entries) {
    numbers_ = numbers;
    __builtin_memset(totals_, 0, (bins_.pooled ? 1 : size) * (bins_.count + 1) * sizeof(Total));
    own_pairs_ = 0;
    for (uint32_t m = 0; m < size; ++m) {
      entries[m] = {m, 0, static_cast<uint32_t>(bins_.count)};
      __builtin_prefetch(row_address(task_.queries, numbers[m]));
      if (positions_) positions_[m] = static_cast<int32_t>(task_.positions[numbers[m]]);
    }
  }

  NEARKIN_APART void finish_batch(size_t size) {
    for (uint32_t m = 0; task_.filter.own && m < size; ++m) {
      const RowId row = own_row(task_.filter, numbers_[m]);
      if (row >= data_.rows.rows || !is_unmasked(task_.filter, row)) continue;
      totals(m)[bin_of(edges(m), bins_.count, measure(m, &row, 1)->distance)] -=
          bins_.weights ? bins_.weights[row] : 1;
    }
    if (positions_) {  // Only the rows after each query were counted.
      for (size_t bin = 0; bin < bins_.count; ++bin) totals_[bin] *= 2;
      totals_[bin_of(bins_.edges, bins_.count, 0.0)] += own_pairs_;
    }
    for (uint32_t m = 0; m < (bins_.pooled ? 1 : size); ++m) {
      add_totals(task_, numbers_[m], totals(m));
    }
  }

  // Of a held row and its copies.
  NEARKIN_INLINE Total weight_of(RowId row) const {
    if (!bins_.weights && !task_.filter.mask) return data_.copies ? data_.copies[row] : 1;
    Total total = 0;
    do {
      if (is_unmasked(task_.filter, row)) total += bins_.weights ? bins_.weights[row] : 1;
    } while (data_.next_copy && (row = data_.next_copy[row]) != kNoRow);
    return total;
  }

  NEARKIN_APART Total weight_under(const Node& node, size_t slot) const {
    Total total = 0;
    if (node.size[slot] == 0) return 0;
    if (node.kind[slot] == Child::leaf) {
      const RowId* const rows = leaf_rows(node, slot, data_.rows.columns);
      for (size_t i = 0; i < node.size[slot]; ++i) total += weight_of(rows[i]);
    } else {
      for (size_t s = 0; s < kFanOut; ++s) total += weight_under(inner_node(node, slot), s);
    }
    return total;
  }

  // Adds up a slice from its sums, of which `present` are not NaN.
  NEARKIN_INLINE void add_slice(const Placed& placed, Entry entry, const RowId* rows, size_t size,
                                size_t present) {
    const size_t at = entry.member * limit_step_;
    const float *const inner = placed.inner + at, *const outer = placed.outer + at;
    if (!is_weighted_ && entry.last - entry.first <= kMostCompared) {
      const size_t pairs = (size + 2 * kLanes - 1) / (2 * kLanes);
      const auto add = [&]<size_t kPairs>() __attribute__((always_inline)) {
        return add_by_edge<2 * kPairs>(inner, outer, entry, present);
      };
      constexpr size_t kQuarter = kSliceRows / (8 * kLanes);
      if (pairs <= kQuarter       ? add.template operator()<kQuarter>()
          : pairs <= 2 * kQuarter ? add.template operator()<2 * kQuarter>()
          : pairs <= 3 * kQuarter ? add.template operator()<3 * kQuarter>()
                                  : add.template operator()<4 * kQuarter>()) {
        return;
      }
    }
    add_by_row(inner, outer, entry, rows, size);
  }

  Task& task_;
  const Dataset& data_;
  const Bins bins_;
  const size_t capacity_;
  const size_t limit_step_, total_step_;  // from one member's to the next
  const bool is_weighted_;                // so that a row may count for other than 1
  Exact exact_;
  Total* const totals_;
  int32_t* const positions_;  // in the tree, if only later rows are to be counted
  const size_t* numbers_ = nullptr;
  Total own_pairs_ = 0;  // of a query and its own position
  alignas(64) float sums_[1][kSliceRows];

 private:
  static constexpr size_t kMostTotals = size_t{1} << 14;

  // With more edges than this, a binary search for each row is quicker than a pass for each edge.
  static constexpr size_t kMostCompared = 64;

  // Counts the rows within each edge. Returns false, having added nothing, if any needs verifying.
  template <size_t kVectors>
  NEARKIN_INLINE bool add_by_edge(const float* inner, const float* outer, Entry entry,
                                  size_t present) {
    Floats sums[kVectors];
    NEARKIN_UNROLL
    for (size_t v = 0; v < kVectors; ++v) sums[v] = load<Floats>(sums_[0] + v * kLanes);
    int32_t within[kMostCompared];
    Ints unproven = {};
    for (size_t edge = entry.first; edge < entry.last; ++edge) {
      Ints surely = {}, maybe = {};
      NEARKIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        surely -= sums[v] <= inner[edge];
        maybe -= sums[v] <= outer[edge];
      }
      unproven |= surely ^ maybe;
      within[edge - entry.first] = lane_sum(surely);
    }
    if (lane_bits(unproven != 0)) return false;
    Total* const to = totals(entry.member);
    int32_t before = 0;
    for (size_t edge = entry.first; edge < entry.last; ++edge) {
      to[edge] += within[edge - entry.first] - before;
      before = within[edge - entry.first];
    }
    to[entry.last] += present - static_cast<size_t>(before);
    return true;
  }

  NEARKIN_APART void add_by_row(const float* inner, const float* outer, Entry entry,
                                const RowId* rows, size_t size) {
    const float limit = entry.last == bins_.count ? outer[entry.last - 1] : kInfinity;
    uint64_t near = 0;
    static_assert(kSliceRows <= 64);
    for (size_t row = 0; row < size; row += kLanes) {
      near |= uint64_t{lane_bits(load<Floats>(sums_[0] + row) <= limit)} << row;
    }
    Total* const to = totals(entry.member);
    RowId unproven[kSliceRows];
    size_t count = 0;
    for (; near; near &= near - 1) {
      const auto row = static_cast<size_t>(__builtin_ctzll(near));
      const float sum = sums_[0][row];
      const size_t bin = entry.first + bin_of(outer + entry.first, entry.last - entry.first, sum);
      if (bin == entry.last || sum <= inner[bin]) {
        to[bin] += weight_of(rows[row]);
      } else {
        unproven[count++] = rows[row];
      }
    }
    if (count == 0) return;
    task_.work.listed += count;
    const Neighbour* const found = measure(entry.member, unproven, count);
    for (size_t i = 0; i < count; ++i) {
      to[bin_of(edges(entry.member), bins_.count, found[i].distance)] += weight_of(found[i].row);
    }
  }

  // The canonical distances of a slice's rows or fewer, which never fill the buffer.
  const Neighbour* measure(uint32_t member, const RowId* rows, size_t count) {
    start_query(task_, numbers_[member], exact_);
    exact_.found.worst.distance = kInfinity;
    verify(task_, {rows, 0, count, Listing::alone}, exact_);
    return exact_.found.items;
  }
};

template <class Arithmetic, size_t kColumns>
class CountingWalk : Tally {
 public:
  CountingWalk(const Tree& tree, size_t most_in_flight, Task& task, Arithmetic powers)
      : Tally(most_in_flight, task),
        tree_(tree),
        powers_(powers),
        scratch_(take<double>(*task.arena, columns())) {}

  void run() {
    Entry* const entries = take<Entry>(*task_.arena, capacity_);
    Placed* placed = nullptr;
    Level* level = nullptr;
    for (size_t first = 0; first < task_.count; first += capacity_) {
      const size_t size = lesser(capacity_, task_.count - first);
      start_batch(task_.numbers + first, size, entries);
      descend(tree_.top, 0, {entries, size}, placed, level);
      if (task_.work.verified > task_.most_verified) return;
      finish_batch(size);
    }
  }

 private:
  struct List {
    const Entry* entries;
    size_t size;
  };

  // The working memory of one depth of the recursion.
  struct Level {
    Entry* chosen;  // a list for each slot
    Level* below;
  };

  static constexpr size_t kStepsPerCheck = size_t{1} << 18;

  NEARKIN_INLINE size_t columns() const { return kColumns ? kColumns : data_.rows.columns; }

  NEARKIN_INLINE ProxyQuery proxy(const Placed& placed, uint32_t member) const {
    const size_t at = member * columns();
    return {placed.points + at, placed.images ? placed.images + at : nullptr};
  }

  // Enters a frame. `position` is that of the subtree's first row.
  NEARKIN_APART void descend(const Subtree& subtree, size_t position, List list, Placed*& held,
                             Level*& level) {
    if (!held) {
      const auto floats = [&](size_t count) { return take<float>(*task_.arena, count); };
      const size_t values = capacity_ * columns(), limits = bins_.edges ? bins_.count : capacity_;
      *(held = take<Placed>(*task_.arena, 1)) = {floats(values),
                                                 data_.metric.periods ? floats(values) : nullptr,
                                                 floats(limits), floats(limits), nullptr};
    }
    Placed& placed = *held;
    PoweredSum<Arithmetic> own = make_powered_sum(data_, powers_), loosest = own;
    const auto set_limits = [&](size_t at, const PoweredSum<Arithmetic>& sum, double edge) {
      placed.outer[at] = edge < 0 ? -1 : sum.limit(edge);
      placed.inner[at] = subtree.keeps_distances ? sum.inner_limit(edge, subtree.frame) : -1;
    };
    for (size_t i = 0; i < list.size; ++i) {
      const uint32_t m = list.entries[i].member;
      start_query(task_, numbers_[m], exact_);
      place_query(task_, subtree, exact_, columns(), scratch_, proxy(placed, m), own);
      if (!bins_.edges) set_limits(m, own, *edges(m));
      loosest.scale = own.scale;
      loosest.coordinate_error = greater(loosest.coordinate_error, own.coordinate_error);
      loosest.padding = greater(loosest.padding, own.padding);
    }
    for (size_t edge = 0; bins_.edges && edge < bins_.count; ++edge) {
      set_limits(edge, loosest, bins_.edges[edge]);
    }
    visit(*subtree.root, position, list, placed, level);
  }

  NEARKIN_APART void visit(const Node& node, size_t position, List list, Placed& placed,
                           Level*& held) {
    if (!held) {
      *(held = take<Level>(*task_.arena, 1)) = {take<Entry>(*task_.arena, capacity_ * kFanOut),
                                                nullptr};
    }
    Level& level = *held;
    task_.work.nodes += list.size;
    if (task_.work.screened + task_.work.nodes > next_check_) {
      check_in(*task_.team);
      next_check_ = task_.work.screened + task_.work.nodes + kStepsPerCheck;
    }
    size_t sizes[kFanOut] = {};
    share_out(node, position, list, placed, level.chosen, sizes);
    for (size_t slot = 0; slot < kFanOut; ++slot) {
      const List chosen = {level.chosen + slot * capacity_, sizes[slot]};
      const size_t begin = position + node.before[slot];
      if (chosen.size == 0) continue;
      if (node.kind[slot] == Child::node) {
        visit(inner_node(node, slot), begin, chosen, placed, level.below);
      } else if (node.kind[slot] == Child::subtree) {
        descend(*static_cast<const Subtree*>(node.child[slot]), begin, chosen, placed.below,
                level.below);
      } else if (columns() > kMostFloatColumns) {
        scan_leaf<int16_t>(node, slot, begin, chosen, placed);
      } else {
        scan_leaf<float>(node, slot, begin, chosen, placed);
      }
    }
  }

  // Adds each query's whole children, and lists it for those that it must enter.
  NEARKIN_INLINE void share_out(const Node& node, size_t position, List list, const Placed& placed,
                                Entry* chosen, size_t* sizes) {
    Total weights[kFanOut];
    unsigned weighed = 0;
    for (size_t i = 0; i < list.size; ++i) {
      const Entry entry = list.entries[i];
      const size_t at = entry.member * limit_step_;
      const ProxyQuery query = proxy(placed, entry.member);
      uint32_t firsts[kFanOut], lasts[kFanOut];
      unsigned whole = 0, cut = 0;
      NEARKIN_UNROLL
      for (size_t v = 0; v < kNodeVectors; ++v) {
        const float* const bounds = node_bounds(node) + v * kLanes;
        const ChildSums sums = child_sums(powers_, tree_.bound, bounds, query, columns());
        const Floats upper = child_upper_sums(powers_, tree_.bound, bounds, query, sums, columns());
        Ints first = Ints{} + static_cast<int32_t>(entry.first);
        Ints last = Ints{} + static_cast<int32_t>(entry.last);
        for (size_t edge = entry.first; edge < entry.last; ++edge) {
          first -= sums.lower > placed.outer[at + edge];
          last += upper <= placed.inner[at + edge];
        }
        const Ints size = load<Ints>(node.size + v * kLanes);
        Ints wanted = (size != 0) & (first < static_cast<int32_t>(bins_.count));
        Ints is_cut = first < last;
        if (positions_) {
          const Ints begin = load<Ints>(node.before + v * kLanes) + static_cast<int32_t>(position);
          wanted &= begin + size > positions_[entry.member];
          is_cut |= begin <= positions_[entry.member];
        }
        whole |= lane_bits(wanted & ~is_cut) << v * kLanes;
        cut |= lane_bits(wanted & is_cut) << v * kLanes;
        store(firsts + v * kLanes, first);
        store(lasts + v * kLanes, last);
      }
      for (; cut; cut &= cut - 1) {
        const auto slot = static_cast<size_t>(__builtin_ctz(cut));
        chosen[slot * capacity_ + sizes[slot]++] = {entry.member, firsts[slot], lasts[slot]};
      }
      for (unsigned fresh = whole & ~weighed; fresh; fresh &= fresh - 1) {
        const auto slot = static_cast<size_t>(__builtin_ctz(fresh));
        weights[slot] = is_weighted_ ? weight_under(node, slot) : node.size[slot];
      }
      for (weighed |= whole; whole; whole &= whole - 1) {
        const auto slot = static_cast<size_t>(__builtin_ctz(whole));
        totals(entry.member)[firsts[slot]] += weights[slot];
      }
    }
  }

  template <class Coordinate>
  NEARKIN_APART void scan_leaf(const Node& node, size_t slot, size_t position, List list,
                               const Placed& placed) {
    const auto* const values = static_cast<const Coordinate*>(node.child[slot]);
    const size_t size = node.size[slot];
    task_.work.screened += size * list.size;
    for (size_t begin = 0; begin < size; begin += kSliceRows) {
      const Slice<Coordinate> slice = {values + begin, size, lesser(size - begin, kSliceRows)};
      const RowId* const rows = leaf_rows(node, slot, columns()) + begin;
      for (size_t row = slice.size / kLanes * kLanes; row < kSliceRows; row += kLanes) {
        store(sums_[0] + row, splat(kAbsent));
      }
      for (size_t i = 0; i < list.size; ++i) {
        const Entry entry = list.entries[i];
        const ProxyQuery query[] = {proxy(placed, entry.member)};
        Floats least[1];
        placed.images ? measure_slice<true>(powers_, slice, columns(), query, sums_, least)
                      : measure_slice<false>(powers_, slice, columns(), query, sums_, least);
        size_t passed = 0;  // the rows up to the query's own
        if (positions_ && static_cast<size_t>(positions_[entry.member]) >= position + begin) {
          const size_t own = static_cast<size_t>(positions_[entry.member]) - position - begin;
          if (own < slice.size) own_pairs_ += weight_of(rows[own]);
          for (; passed < lesser(own + 1, slice.size); ++passed) sums_[0][passed] = kAbsent;
        }
        add_slice(placed, entry, rows, slice.size, slice.size - passed);
      }
    }
  }

  static constexpr float kAbsent = __builtin_nanf("");  // passes no test

  const Tree& tree_;
  const Arithmetic powers_;
  double* const scratch_;
  size_t next_check_ = kStepsPerCheck;
};

}  // namespace

inline namespace NEARKIN_LEVEL {

void count_in_tree(const Tree& tree, size_t most_in_flight, Task& task) {
  run_walk<CountingWalk>(tree, most_in_flight, task);
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
