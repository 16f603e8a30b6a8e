// Depth-first search of a tree by a whole batch of queries at once.
//
// Each node is visited with the list of queries that it may concern. It is fetched from memory once
// for all of them, and the loops over the list have nothing to mispredict. So that limits are tight
// before most nodes are judged, each query first goes down to the leaf nearest to it, and looks at
// the other children on its way back up. For one query alone this is the usual nearest-first
// search.
#include "simd/candidates/search.hpp"
#include "simd/tree/bounds.hpp"
#include "tree/summary.hpp"

namespace nearkin {
namespace {

template <class Arithmetic, size_t kColumns>
class TreeWalk {
 public:
  TreeWalk(const Tree& tree, size_t most_in_flight, Task& task, Arithmetic powers)
      : tree_(tree),
        task_(task),
        powers_(powers),
        columns_(task.queries.columns),
        capacity_(lesser(task.count, most_in_flight)),
        searches_(take<Query>(*task.arena, capacity_)),
        coordinates_(take<float>(*task.arena, capacity_ * columns())),
        images_(task.data->metric.periods ? take<float>(*task.arena, capacity_ * columns())
                                          : nullptr),
        limits_(take<float>(*task.arena, capacity_)),
        proven_(take<bool>(*task.arena, capacity_)),
        distant_(take<bool>(*task.arena, capacity_)),
        everyone_(take<Member>(*task.arena, capacity_)),
        scratch_(take<double>(*task.arena, kFanOut * columns())) {
    const auto reduced = make_powered_sum(*task.data, powers);
    for (size_t m = 0; m < capacity_; ++m) {
      searches_[m].allocate(task, 48);
      if (skips_own_) searches_[m].filters = is_selective(task.filter);
      searches_[m].reduced = reduced;
    }
  }

  void run() {
    for (size_t first = 0; first < task_.count; first += capacity_) {
      numbers_ = task_.numbers + first;
      size_t size = lesser(capacity_, task_.count - first);
      for (Member m = 0; m < size; ++m) {
        searches_[m].start(numbers_[m]);
        proven_[m] = true;
        distant_[m] = false;
        everyone_[m] = m;
      }
      while (size > 0) {
        const List list = {everyone_, size};
        prepare(tree_.top, list);
        summary_ = task_.summary;
        visit(*tree_.top.root, list, task_.k > 0, top_);
        if (task_.work.verified > task_.most_verified) return;
        size = deliver_proven(list, task_.count - first);
      }
    }
  }

 private:
  using Query = Search<PoweredSum<Arithmetic>, false>;
  using Member = uint32_t;  // a query's place in the batch

  struct List {
    const Member* members;
    size_t size;
  };

  // The working memory of one depth of the recursion.
  struct Level {
    float* lower;  // kFanOut for each entry of the list
    uint8_t* nearest;
    Member* chosen;
    Level* below;
    const NodeSummary* summary;  // of the node being visited, or null
  };

  static_assert(kSliceRows <= kMostAppended);
  static constexpr size_t kRowsPerCheck = size_t{1} << 16;
  static constexpr float kVisited = __builtin_nanf("");  // passes no test

  NEARKIN_INLINE size_t columns() const { return kColumns ? kColumns : columns_; }
  NEARKIN_INLINE bool is_wide() const { return columns() > kMostFloatColumns; }
  NEARKIN_INLINE ProxyQuery proxy(Member m) const {
    return {coordinates_ + m * columns(), images_ ? images_ + m * columns() : nullptr};
  }

  NEARKIN_INLINE void fetch_query(size_t query) const {
    const char* const point = static_cast<const char*>(row_address(task_.queries, query));
    __builtin_prefetch(point);
    __builtin_prefetch(point + row_bytes(task_.queries) - 1);
    if (task_.radii) __builtin_prefetch(task_.radii + query);
    if (task_.filter.own) __builtin_prefetch(task_.filter.own + query);
  }

  // Returns how many queries speculated wrongly and must go again. Rows, results and the next
  // batch's queries are all scattered in memory, so each is asked for well before it is needed.
  size_t deliver_proven(List list, size_t remaining) {
    constexpr size_t kAhead = 3;
    size_t lost = 0;
    for (size_t i = 0; i < list.size + kAhead; ++i) {
      if (i < list.size) {
        const Member m = list.members[i];
        searches_[m].prepare_to_finish();
        expect(task_, numbers_ + m);
        if (m + capacity_ < remaining) fetch_query(numbers_[m + capacity_]);
      }
      if (i < kAhead) continue;
      const Member m = list.members[i - kAhead];
      if (distant_[m]) {
        searches_[m].start_again();
        search_from_afar(tree_, task_, searches_[m].exact, scratch_);
        deliver(searches_[m].exact.found);
      } else if (searches_[m].finish() && proven_[m]) {
        deliver(searches_[m].exact.found);
      } else {
        searches_[m].start_again();
        proven_[m] = true;
        everyone_[lost++] = m;
      }
    }
    return lost;
  }

  NEARKIN_APART void prepare(const Subtree& subtree, List list) {
    subtree_ = &subtree;
    const bool takes_unverified = !task_.needs.distances && subtree.keeps_distances;
    for (size_t i = 0; i < list.size; ++i) {
      const Member m = list.members[i];
      Query& search = searches_[m];
      place_query(task_, subtree, search.exact, columns(), scratch_, proxy(m), search.reduced);
      const double radius = search.exact.found.worst.distance;
      search.inner_limit =
          takes_unverified ? search.reduced.inner_limit(radius, subtree.frame) : -1;
      search.begin();
      limits_[m] = distant_[m] ? -1 : search.limit;
    }
  }

  void finish(List list) {
    for (size_t i = 0; i < list.size; ++i) searches_[list.members[i]].prepare_to_finish();
    for (size_t i = 0; i < list.size; ++i) {
      proven_[list.members[i]] &= searches_[list.members[i]].finish();
    }
  }

  // Sums of different frames can't be compared, so only verified neighbours pass between them.
  NEARKIN_APART void descend(const Subtree& subtree, List list, Level*& level) {
    const Subtree& outer = *subtree_;
    finish(list);
    prepare(subtree, list);
    visit(*subtree.root, list, task_.k > 0, level);
    finish(list);
    prepare(outer, list);
  }

  NEARKIN_INLINE void enter(const Node& node, size_t slot, List list, bool first_descent,
                            Level& level) {
    if (node.kind[slot] == Child::leaf) {
      const void* const leaf = node.child[slot];
      is_wide() ? scan_leaf(static_cast<const int16_t*>(leaf), node.size[slot], list)
                : scan_leaf(static_cast<const float*>(leaf), node.size[slot], list);
      return;
    }
    if (level.summary) summary_ = level.summary->below[slot];
    if (node.kind[slot] == Child::node) {
      visit(*static_cast<const Node*>(node.child[slot]), list, first_descent, level.below);
    } else {
      descend(*static_cast<const Subtree*>(node.child[slot]), list, level.below);
    }
  }

  NEARKIN_APART Level* make_level() const {
    Arena& arena = *task_.arena;
    Level* const level = take<Level>(arena, 1);
    *level = {take<float>(arena, capacity_ * kFanOut), take<uint8_t>(arena, capacity_),
              take<Member>(arena, capacity_), nullptr, nullptr};
    return level;
  }

  // `first_descent` says that the queries are still on their way down to their nearest leaves.
  NEARKIN_APART void visit(const Node& node, List list, bool first_descent, Level*& held) {
    first_descent &= list.size > 1;  // one query's own order is nearest first anyway
    if (!held) held = make_level();
    Level& level = *held;
    const NodeSummary* const summary = level.summary = summary_;
    task_.work.nodes += list.size;
    if (task_.work.screened > next_check_) {
      check_in(*task_.team);
      next_check_ = task_.work.screened + kRowsPerCheck;
    }

    Floats totals[kNodeVectors] = {};
    Ints wanted[kNodeVectors] = {};
    for (size_t i = 0; i < list.size; ++i) {
      const Member m = list.members[i];
      const unsigned refused = summary ? refused_children(*summary, task_.filter, numbers_[m]) : 0;
      Ints keys[kNodeVectors];
      NEARKIN_UNROLL
      for (size_t v = 0; v < kNodeVectors; ++v) {
        const float* const bounds = node_bounds(node) + v * kLanes;
        ChildSums sums = child_sums(powers_, tree_.bound, bounds, proxy(m), columns());
        totals[v] += sums.key;
        if (refused) {
          const Ints closed =
              (Ints{} + static_cast<int32_t>(refused >> v * kLanes)) >> lane_numbers() & 1;
          sums = {closed ? splat(kVisited) : sums.lower, closed ? splat(kInfinity) : sums.key};
        }
        store(level.lower + i * kFanOut + v * kLanes, sums.lower);
        wanted[v] |= sums.lower <= limits_[m];
        keys[v] = slot_keys(sums.key, filled(node, v), v);
      }
      if (first_descent) level.nearest[i] = take_least(keys) & kSlotBits;
    }

    if (first_descent) enter_nearest(node, list, level);
    Ints keys[kNodeVectors];
    for (size_t v = 0; v < kNodeVectors; ++v)
      keys[v] = slot_keys(totals[v], wanted[v] & filled(node, v), v);
    for (int32_t key; (key = take_least(keys)) != INT32_MAX;) {
      const auto slot = static_cast<size_t>(key & kSlotBits);
      const float* const lower = level.lower + slot;
      Member* const chosen = level.chosen;
      size_t count = 0;
      for (size_t i = 0; i < list.size; ++i) {
        chosen[count] = list.members[i];
        count += lower[i * kFanOut] <= limits_[list.members[i]];
      }
      if (count > 0) enter(node, slot, {chosen, count}, false, level);
    }
  }

  // Takes each query into its nearest child, by a counting sort.
  NEARKIN_INLINE void enter_nearest(const Node& node, List list, Level& level) {
    uint32_t ends[kFanOut + 1] = {};
    for (size_t i = 0; i < list.size; ++i) ++ends[level.nearest[i] + 1];
    for (size_t slot = 1; slot < kFanOut; ++slot) ends[slot] += ends[slot - 1];
    for (size_t i = 0; i < list.size; ++i) {
      level.chosen[ends[level.nearest[i]]++] = list.members[i];
      level.lower[i * kFanOut + level.nearest[i]] = kVisited;
    }
    for (size_t slot = 0, begin = 0; slot < kFanOut; begin = ends[slot++]) {
      if (ends[slot] == begin) continue;
      enter(node, slot, {level.chosen + begin, ends[slot] - begin}, true, level);
    }
  }

  // Stores the sums of kQueries queries, and adds those with a hit to `hits`.
  template <bool kWraps, size_t kQueries, class Coordinate>
  NEARKIN_INLINE void measure(Slice<Coordinate> slice, const Member* members, size_t first,
                              uint8_t*& hits) {
    ProxyQuery queries[kQueries];
    Floats least[kQueries];
    for (size_t q = 0; q < kQueries; ++q) queries[q] = proxy(members[first + q]);
    measure_slice<kWraps>(powers_, slice, columns(), queries, sums_ + first, least);
    NEARKIN_UNROLL
    for (size_t q = 0; q < kQueries; ++q) {
      *hits = static_cast<uint8_t>(first + q);
      hits += lane_bits(least[q] <= limits_[members[first + q]]) != 0;
    }
  }

  template <class Coordinate>
  NEARKIN_APART void scan_leaf(const Coordinate* values, size_t size, List list) {
    const char* const ids = reinterpret_cast<const char*>(values) +
                            leaf_ids_offset(size, columns(), sizeof(Coordinate));
    task_.work.screened += size * list.size;
    for (size_t begin = 0; begin < size; begin += kSliceRows) {
      const Slice<Coordinate> slice = {values + begin, size, lesser(size - begin, kSliceRows)};
      for (size_t done = 0; done < list.size; done += kGroup) {
        const Member* const members = list.members + done;
        const size_t count = lesser(list.size - done, kGroup);
        uint8_t hits[kGroup + 1];
        uint8_t* last = hits;
        size_t i = 0;
        for (; images_ && i < count; ++i) measure<true, 1>(slice, members, i, last);
        for (; i + kTile <= count; i += kTile) measure<false, kTile>(slice, members, i, last);
        for (; i < count; ++i) measure<false, 1>(slice, members, i, last);
        for (const uint8_t* hit = hits; hit != last; ++hit) {
          list_rows(members[*hit], sums_[*hit], ids + begin * sizeof(RowId), slice);
        }
      }
    }
  }

  // Whether the rows are so far, for their extent, that the rounding of their sums spans many of
  // them.
  template <class Coordinate>
  NEARKIN_APART bool is_distant(Slice<Coordinate> slice, const float* sums) const {
    constexpr double kFarthestRatio = 0x1p17, kLeastSpread = 0x1p-12;
    const double sum = sums[0];
    if (magnitude(sum - sums[slice.size - 1]) >= sum * kLeastSpread)
      return false;  // the quick test
    if (tree_.bound != Bound::box || images_ || task_.data->metric.form == Form::cosine)
      return false;
    double extent = 0;
    for (size_t c = 0; c < columns(); ++c) {
      const Coordinate* const values = slice.values + c * slice.stride;
      for (size_t i = 1; i < slice.size; ++i) {
        extent = greater(extent, magnitude(static_cast<double>(values[i]) - values[0]));
      }
    }
    return extent > 0 && extent * kFarthestRatio < powers_.root(sum);
  }

  template <class Coordinate>
  NEARKIN_INLINE void list_rows(Member m, float* sums, const char* ids, Slice<Coordinate> slice) {
    Query& search = searches_[m];
    const size_t size = slice.size;
    if (skips_own_ && !later_only_) {  // All ones is a NaN, which passes no test.
      const auto own = static_cast<int32_t>(task_.filter.own[numbers_[m]]);
      for (size_t row = 0; row < size; row += kLanes) {
        store(sums + row, load<Ints>(sums + row) | (load<Ints>(ids + row * sizeof(RowId)) == own));
      }
    }
    // The first rows would all be listed, unless the nearest of them set the limit.
    if (search.speculating && !search.filters &&
        (task_.k == 1 || search.kth_estimate == kInfinity)) {
      search.follow_least(sums, round_up(size, 2 * kLanes));
    }
    const Floats limit = splat(search.limit);
    if (later_only_) {
      const auto next = static_cast<RowId>(greater<int64_t>(task_.filter.own[numbers_[m]] + 1, 0));
      for (size_t row = 0; row < size; row += kLanes) {
        const Floats sum = load<Floats>(sums + row);
        const auto rows = load<Vector<RowId, kLanes>>(ids + row * sizeof(RowId));
        search.list.append(lane_bits((sum <= limit) & (rows >= next)), sum, sum,
                           bits_as<Ints>(rows));
      }
    } else {
      for (size_t row = 0; row < size; row += kLanes) {
        const Floats sum = load<Floats>(sums + row);
        search.list.append(lane_bits(sum <= limit), sum, sum,
                           load<Ints>(ids + row * sizeof(RowId)));
      }
    }
    if (search.list.size > search.list.capacity && task_.k > 0 && is_distant(slice, sums)) {
      distant_[m] = true;
      search.list.size = 0;
      limits_[m] = -1;
      return;
    }
    search.update();
    limits_[m] = search.limit;
  }

  static constexpr size_t kTile = 4, kGroup = 32;

  const Tree& tree_;
  Task& task_;
  const Arithmetic powers_;
  const size_t columns_;
  const size_t capacity_;
  // One entry per member:
  Query* const searches_;
  float* const coordinates_;
  float* const images_;
  float* const limits_;  // each search's, side by side
  bool* const proven_;
  bool* const distant_;  // so that it has left this walk for the one in double
  Member* const everyone_;
  const size_t* numbers_ = nullptr;

  double* const scratch_;
  // Neither a query's own row nor an earlier one can be skipped if it may bring copies.
  const bool skips_own_ = task_.filter.own && !task_.data->next_copy;
  const bool later_only_ = skips_own_ && !task_.needs.earlier_rows;
  const Subtree* subtree_ = nullptr;
  const NodeSummary* summary_ = nullptr;  // of the node to be visited next
  Level* top_ = nullptr;
  size_t next_check_ = kRowsPerCheck;
  alignas(64) float sums_[kGroup][kSliceRows];
};

}  // namespace

inline namespace NEARKIN_LEVEL {

void search_tree(const Tree& tree, size_t most_in_flight, Task& task) {
  run_walk<TreeWalk>(tree, most_in_flight, task);
}

// In double, where no power of a float32 difference overflows; those that underflow are made up
// for.
double farthest(const Space& space, const float* points, size_t count, size_t columns,
                const double* centre) {
  double radius = 0;
  with_powers(space, [&](auto powers) {
    const Metric metric = {Form::multiplied, space.p, nullptr, 0};
    double most = 0;
    for (const float* row = points; row < points + count * columns; row += columns) {
      double sum = 0;
      if (space.norm == Norm::real) {
        for (size_t c = 0; c < columns; ++c) sum += powers.raise(magnitude(row[c] - centre[c]));
      } else if (space.norm == Norm::largest) {
        sum = powered_sum<Form::chebyshev, Columns::plain>(metric, row, centre, columns);
      } else {
        sum = powered_sum<Form::multiplied, Columns::plain>(metric, row, centre, columns);
      }
      most = greater(most, sum);
    }
    radius = powers.root(most + static_cast<double>(columns) * kSmallestDouble);
  });
  return radius;
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
