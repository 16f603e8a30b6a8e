// The few nearest rows under L1 or L2, from a tree's bytes (see tree/bytes.hpp).
//
// A query first measures the leaves about it. Then it takes in the other children in a few rounds,
// the nearer first, and breadth first within a round, so that its loops are long and have little to
// mispredict. Each lane keeps its least key. About k rows are within the k-th of those, from which
// follows a speculative threshold. The rows within that are verified at the end, and the answer
// stands if the threshold is no less than the proven limit of the k-th distance. A query for which
// the grid is too coarse or too small is left to the walk in walk.cpp.
#include "simd/metric/grid.hpp"
#include "simd/tree/bounds.hpp"

namespace nearkin {
namespace {

// Panels are measured two at a time, which makes this many vectors of keys.
constexpr size_t kKeyVectors = 2 * kPanelUnit / kShortLanes, kPanelVectors = kKeyVectors / 2;

template <Norm kNorm>
float encode_nodes(const ByteTree& tree, size_t begin, size_t end) {
  using Sums = GridSums<kNorm>;
  const Grid grid = tree.grid;
  Floats most = {};
  if (begin == 0) {
    Sums::encode_panel(grid, 0, [](size_t, size_t) { return Floats{}; }, tree.panels);
    tree.rows[0] = {nullptr, 0};
  }
  for (size_t number = greater<size_t>(begin, kRootLink); number < end; ++number) {
    const Node& node = *tree.sources[number];
    uint8_t* const links = tree.nodes + number * node_bytes(grid);
    // Encoding keeps the order of values, so it takes a box's sides to those of its rows' codes.
    for (size_t side = 0; side < 2 * quads_of(grid) * kNodeVectors; ++side) {
      const size_t quad = side / (2 * kNodeVectors), at = side % (2 * kNodeVectors) * kLanes;
      WrappingInts words = WrappingInts{} + 0x80808080;
      for (size_t c = 4 * quad; c < lesser(4 * quad + 4, grid.columns); ++c) {
        const Floats values = load<Floats>(node_bounds(node) + 2 * c * kFanOut + at);
        const Floats whole =
            nearest_whole(Sums::clamp((values - grid.origin[c]) * grid.inverse_step));
        words += bits_as<WrappingInts>(__builtin_convertvector(whole, Ints)) << 8 * (c % 4);
      }
      store(links + (kNodeVectors + side) * kVectorBytes, words);
    }
    for (size_t slot = 0; slot < kFanOut; ++slot) {
      const auto link = load<Link>(links + slot * sizeof(Link));
      const size_t size = node.size[slot];
      for (size_t row = 0; is_leaf(link) && row < size; row += kPanelUnit) {
        const size_t panel = first_panel(static_cast<uint32_t>(link)) + row / kPanelUnit;
        const size_t count = lesser(size - row, kPanelUnit);
        const auto encode = [&](const auto* values) NEARKIN_IN_PLACE {
          const auto column = [&](size_t c, size_t first) NEARKIN_IN_PLACE {
            return load_floats(values + c * size + row + first);
          };
          return Sums::encode_panel(grid, count, column, tree.panels + panel * panel_bytes(grid));
        };
        most = greater(most, grid.columns > kMostFloatColumns
                                 ? encode(static_cast<const int16_t*>(node.child[slot]))
                                 : encode(static_cast<const float*>(node.child[slot])));
        tree.rows[panel] = {leaf_rows(node, slot, grid.columns) + row, count};
      }
    }
  }
  return Sums::root(lane_most(most));
}

// kPairs is the number of pairs of columns, or 0 to read it at run time.
template <Norm kNorm, size_t kPairs>
class ByteWalk {
 public:
  ByteWalk(const Tree& tree, const ByteTree& bytes, Task& task)
      : frame_(tree.top.frame),
        tree_(bytes),
        task_(task),
        k_(task.k + (task.filter.own != nullptr)),
        sets_((k_ + kPerSet - 1) / kPerSet),
        most_listed_(most_listed(k_)),
        likely_error_(Sums::kL2 ? 1 : __builtin_sqrtf(static_cast<float>(2 * pairs()))),
        point_(take_coordinates(*task.arena, bytes.grid.columns)),
        scratch_(take<double>(*task.arena, bytes.grid.columns)),
        queue_(take<Link>(*task.arena, bytes.node_count * 2 + kFanOut)),
        leaves_(take<Link>(*task.arena, bytes.panel_count + kFanOut)),
        panels_(take<uint32_t>(*task.arena, bytes.panel_count + kMostRounds + kMostLeafPanels)),
        later_(take<Link>(*task.arena, bytes.node_count * kFanOut + kFanOut)),
        later_bounds_(take<int32_t>(*task.arena, bytes.node_count * kFanOut + kFanOut)),
        nearest_(take<uint16_t>(*task.arena, bytes.panel_count / 2 + kMostRounds + kLanes)),
        hits_(take<uint32_t>(*task.arena, most_listed_ + 2 * kLanes)),
        unproven_{take<size_t>(*task.arena, task.count)},
        left_{take<size_t>(*task.arena, task.count)} {
    for (Found& found : found_) {
      found.exact = make_exact(task);
      found.rows = take<RowId>(*task.arena, most_listed_ + 2 * kPanelUnit + kLanes);
    }
  }

  void run() {
    answer(task_.numbers, task_.count, unproven_);
    // Those that speculated wrongly go again, with more caution.
    k_ += kMoreK;
    likely_error_ *= 2;
    answer(unproven_.numbers, unproven_.count, left_);
    task_.numbers = left_.numbers;
    task_.count = left_.count;
  }

 private:
  using Sums = GridSums<kNorm>;
  using Keys = WrappingShorts[kKeyVectors];

  // Each set of least keys serves this much of k: the more lanes, the fewer near rows share one.
  static constexpr size_t kPerSet = 10, kMoreK = 3;
  static_assert(kPerSet + kMoreK <= kPanelUnit);

  // Beyond this many rows, or steps outside the cube, a query is quicker in float32.
  static constexpr size_t most_listed(size_t k) { return 160 + 8 * k; }
  static constexpr float kMostExcess = 16;

  // A round that isn't the last takes the children within this share of the limit, which is about
  // half of the radius. Each reaches at most so many times as far as the one before.
  static constexpr float kFirstShare = Sums::kL2 ? 0.3f : 0.45f;
  static constexpr int kGrowth = Sums::kL2 ? 5 : 3;

  static constexpr size_t kMostRounds = 16;  // By then the reach has passed kLargestKey.

  struct Queries {
    size_t* numbers;
    size_t count = 0;
    NEARKIN_INLINE void add(size_t number) { numbers[count++] = number; }
  };

  struct Found {
    Exact exact;
    GridQuery<kNorm> query;
    int limit;
    RowId* rows;
    size_t count, fetched;
  };

  NEARKIN_INLINE size_t pairs() const { return kPairs ? kPairs : tree_.grid.pairs; }
  NEARKIN_INLINE size_t quads() const { return (pairs() + 1) / 2; }

  NEARKIN_APART void answer(const size_t* numbers, size_t count, Queries& unproven) {
    // Rows and results are scattered in memory, so a query is finished only after the next search.
    Found* waiting = nullptr;
    for (size_t q = 0, failures = 0; q < count && task_.work.verified <= task_.most_verified;) {
      if (q % 64 == 0) check_in(*task_.team);
      if (q + 2 < count) fetch_row(task_.queries, numbers[q + 2]);
      Found& found = found_[waiting == found_];
      const bool listed = search(numbers[q], found);
      if (!listed) left_.add(numbers[q]);
      const bool proven = !waiting || finish(*waiting, unproven);
      waiting = listed ? &found : nullptr;
      // Where queries keep failing, ever more are left untried.
      failures = listed && proven ? failures / 2 : failures + 1;
      const size_t untried = failures < 6 ? 0 : size_t{1} << lesser<size_t>(failures - 6, 5);
      for (const size_t end = lesser(++q + untried, count); q < end; ++q) left_.add(numbers[q]);
    }
    if (waiting) finish(*waiting, unproven);
  }

  NEARKIN_INLINE int limit_of(const Found& found) const {
    const double radius = proxy_radius(*task_.data, found.exact.found.worst.distance);
    return found.query.limit(rounded_up(radius * frame_.scale * tree_.grid.inverse_step));
  }

  NEARKIN_INLINE bool search(size_t number, Found& found) {
    start_query(task_, number, found.exact);
    embed(*task_.data, frame_, task_.queries, number, scratch_, point_);
    int32_t codes[kMostGridColumns];
    found.query.place(tree_.grid, point_, codes);
    query_ = &found.query;
    if (query_->excess > kMostExcess) return false;
    for (size_t w = 0; w < pairs(); ++w)
      words_[w] = bits_as<Bytes>(query_->word(codes + 2 * w) - Ints{});
    for (size_t c = 0; c < 4 * quads(); ++c) raised_[c] = static_cast<uint8_t>(codes[c] + 128);
    limit_ = limit_of(found);
    kth_ = kLargestKey;
    for (size_t i = 0; i < sets_; ++i) {
      for (WrappingShorts& least : least_[i]) least = splat_key(kLargestKey);
    }
    later_count_ = measured_ = 0;

    measure(descend(), 3);
    // The first limit can be far too loose, so the last query's is a guide as well.
    for (int most = last_limit_ / 2, cut = -1; cut < limit_; most = kGrowth * (cut + 1)) {
      const bool is_last = cut >= 0 && limit_ <= most;
      cut = is_last ? limit_
                    : lesser(most, static_cast<int>(kFirstShare * static_cast<float>(limit_)));
      const size_t leaves = expand(cut);
      if (leaves == SIZE_MAX) return false;
      measure(leaves, 5 + is_last);
    }
    last_limit_ = limit_;
    found.limit = limit_;
    return list_rows(found);
  }

  // For a vector of children, the least that their rows' keys can stand for.
  NEARKIN_INLINE Ints bounds_of(const uint8_t* node, size_t v) const {
    Shorts sums = {};
    const uint8_t* sides = node + (kNodeVectors + v) * kVectorBytes;
    for (size_t quad = 0; quad < quads(); ++quad, sides += 2 * kNodeVectors * kVectorBytes) {
      const auto own = bits_as<Bytes>(load<int32_t>(raised_ + 4 * quad) - Ints{});
      const Bytes gaps = excess_over(load<Bytes>(sides), own) |
                         excess_over(own, load<Bytes>(sides + kNodeVectors * kVectorBytes));
      const Bytes capped = lesser(gaps, Bytes{} + 127);
      sums = saturated_sum(
          sums, bits_as<Shorts>(pair_products(capped, Sums::kL2 ? capped : Bytes{} + 1)));
    }
    return pair_sums(sums) >> Sums::kL2;
  }

  NEARKIN_INLINE const uint8_t* node_at(Link link) const {
    return tree_.nodes + static_cast<size_t>(link) * (1 + 2 * quads()) * kFanOut * sizeof(Link);
  }

  // Goes down by the nearest children to a node with a leaf among them. It lists that node's
  // leaves, and returns their number. All else waits.
  NEARKIN_INLINE size_t descend() {
    for (Link link = kRootLink;;) {
      const uint8_t* const node = node_at(link);
      Ints links[kNodeVectors], bounds[kNodeVectors], keys[kNodeVectors];
      for (size_t v = 0; v < kNodeVectors; ++v) {
        links[v] = load<Ints>(node + v * kVectorBytes);
        bounds[v] = bounds_of(node, v);
        keys[v] = slot_keys(bits_as<Floats>(bounds[v] * int32_t{kFanOut}), links[v] != kNoChild, v);
      }
      link = load<Link>(node + static_cast<size_t>(take_least(keys) & kSlotBits) * sizeof link);
      ++task_.work.nodes;
      size_t leaves = 0;
      for (size_t v = 0; v < kNodeVectors; ++v) {
        const unsigned now = lane_bits(link < kRootLink ? links[v] < 0 : links[v] == link);
        const unsigned later = lane_bits(links[v] != kNoChild) & ~now;
        store_chosen(leaves_ + leaves, links[v], now);
        leaves += count_lanes(now);
        store_chosen(later_ + later_count_, links[v], later);
        store_chosen(later_bounds_ + later_count_, bounds[v], later);
        later_count_ += count_lanes(later);
      }
      if (link < kRootLink) return leaves;
    }
  }

  // Lists the leaves whose bounds are within `cut`, and returns their number, or SIZE_MAX if a
  // child has no bytes. Children that are within the limit wait.
  NEARKIN_APART size_t expand(int cut) {
    Link *queued = queue_, *leaves = leaves_, *const later = later_;
    int32_t* const later_bounds = later_bounds_;
    const size_t waiting = later_count_;
    size_t kept = 0;
    const Ints cuts = cut - Ints{}, limits = limit_ - Ints{};
    const auto deal = [&](Ints links, Ints bounds, unsigned present) NEARKIN_IN_PLACE {
      const unsigned beyond = lane_bits(bounds > cuts), leaf = lane_bits(links < 0);
      const unsigned now = present & ~beyond, wait = present & beyond & ~lane_bits(bounds > limits);
      store_chosen(queued, links, now & ~leaf);
      queued += count_lanes(now & ~leaf);
      store_chosen(leaves, links, now & leaf);
      leaves += count_lanes(now & leaf);
      store_chosen(later + kept, links, wait);
      store_chosen(later_bounds + kept, bounds, wait);
      kept += count_lanes(wait);
    };
    for (size_t i = 0; i < waiting; i += kLanes) {
      deal(load<Ints>(later + i), load<Ints>(later_bounds + i), first_lanes(waiting - i));
    }
    for (const Link *next = queue_, *end; next != (end = queued);) {
      // A link is read early, or it would wait for the stores of the node before.
      for (Link link = next[0], second = next[1]; next != end; ++next) {
        if (link == kOffGrid) return SIZE_MAX;
        const uint8_t* const node = node_at(link);
        link = second;
        second = next[2];
        for (size_t v = 0; v < kNodeVectors; ++v) {
          const Ints links = load<Ints>(node + v * kVectorBytes);
          deal(links, bounds_of(node, v), first_lanes(kLanes) & ~lane_bits(links == kNoChild));
        }
      }
    }
    task_.work.nodes += static_cast<size_t>(queued - queue_);
    later_count_ = kept;
    return static_cast<size_t>(leaves - leaves_);
  }

  // The keys of two panels.
  NEARKIN_INLINE void measure_two(const uint8_t* codes, size_t count, const uint32_t* panels,
                                  WrappingShorts start, const Bytes* words, Keys& keys) const {
    const size_t stride = (1 + count) * kPairBytes;
    const uint8_t* two[] = {codes + panels[0] * stride, codes + panels[1] * stride};
    asm("" : "+r"(two[0]), "+r"(two[1]));  // An address with an index costs a step more.
    const auto at = [&](size_t v, size_t line) NEARKIN_IN_PLACE {
      return two[v / kPanelVectors] + line * kPairBytes + v % kPanelVectors * kVectorBytes;
    };
    for (size_t v = 0; v < kKeyVectors; ++v) keys[v] = start + load<WrappingShorts>(at(v, 0));
    NEARKIN_UNROLL
    for (size_t w = 0; w < count; ++w) {
      for (size_t v = 0; v < kKeyVectors; ++v)
        keys[v] += Sums::term(load<Bytes>(at(v, 1 + w)), words[w]);
    }
    for (size_t v = 0; v < kKeyVectors; ++v)
      keys[v] |= bits_as<WrappingShorts>(load<WrappingShorts>(at(v, 0)) == kAbsent);
  }

  // Measures the listed leaves, and lowers the limit by so many steps of bisection.
  NEARKIN_APART void measure(size_t leaves, int steps) {
    using Four = Vector<uint32_t, kMostLeafPanels>;
    uint32_t* const panels = panels_;
    const size_t begin = measured_;
    size_t count = 2 * begin;
    for (const Link *link = leaves_, *end = link + leaves; link != end; ++link) {
      const Link leaf = *link;
      store(panels + count, first_panel(static_cast<uint32_t>(leaf) - Four{}) + Four{0, 1, 2, 3});
      count += panels_of(leaf);
    }
    panels[count] = 0;
    const size_t end = measured_ = (count + 1) / 2, sets = sets_;
    task_.work.screened += (count - 2 * begin) * kPanelUnit;
    task_.work.batched += (count - 2 * begin) * kPanelUnit;

    const uint8_t* const codes = tree_.panels;
    const size_t words = pairs();
    const auto start = bits_as<WrappingShorts>(query_->start - Ints{});
    uint16_t* __restrict const nearest = nearest_;
    for (size_t set = 0; set < sets; ++set) {
      Keys least, keys;
      for (size_t v = 0; v < kKeyVectors; ++v) least[v] = least_[set][v];
      for (size_t place = begin + set; place < end; place += sets) {
        measure_two(codes, words, panels + 2 * place, start, words_, keys);
        WrappingShorts all = keys[0];
        for (size_t v = 0; v < kKeyVectors; ++v) {
          least[v] = lesser(least[v], keys[v]);
          all = lesser(all, keys[v]);
        }
        nearest[place] = least_short(all);
      }
      for (size_t v = 0; v < kKeyVectors; ++v) least_[set][v] = least[v];
    }
    sets == 1 ? bisect(1, steps) : bisect(sets, steps);
    limit_ = lesser(limit_, query_->limit(query_->steps_of(kth_) + likely_error_ + query_->excess));
  }

  // Lowers `kth_` toward the k-th of the least keys.
  NEARKIN_INLINE void bisect(size_t sets, int steps) {
    int kth = kth_;
    const auto try_lower = [&](int lower) NEARKIN_IN_PLACE {
      const WrappingShorts limit = splat_key(lower);
      size_t within = 0;
      for (const Keys* keys = least_; keys != least_ + sets; ++keys) {
        for (size_t v = 0; v < kKeyVectors; v += 2)
          within += count_short_lanes((*keys)[v] <= limit, (*keys)[v + 1] <= limit);
      }
      kth ^= (kth ^ lower) & -int{within >= k_};
    };
    if (kth == kLargestKey) {
      WrappingShorts most = {};
      for (size_t set = 0; set < sets; ++set) {
        for (size_t v = 0; v < kKeyVectors / 2; ++v)
          most = greater(most, lesser(least_[set][v], least_[set][v + kKeyVectors / 2]));
      }
      kth = kLargestKey - least_short(~most);
      try_lower(kth / 4);
    }
    for (int step = kth / 2; steps > 0; --steps, step /= 2) try_lower(kth - step);
    kth_ = kth;
  }

  // Lists the rows that are within the limit, and asks for them. Returns false if they are too
  // many.
  NEARKIN_APART bool list_rows(Found& found) {
    uint32_t* const hits = hits_;
    const size_t most = most_listed_;
    const int limit = limit_;
    size_t hit_count = 0;
    for (size_t place = 0, end = measured_; place < end; place += kLanes) {
      const Ints keys =
          __builtin_convertvector(load<Vector<uint16_t, kLanes>>(nearest_ + place), Ints);
      const unsigned near = ~lane_bits(keys > limit) & first_lanes(end - place);
      store_chosen(hits + hit_count, lane_numbers() + static_cast<int32_t>(place), near);
      if ((hit_count += count_lanes(near)) > most) return false;
    }
    // First come the rows' places among those measured, and then their ids.
    const auto start = bits_as<WrappingShorts>(query_->start - Ints{});
    const WrappingShorts limits = splat_key(limit);
    uint32_t lanes[most_listed(kMostByteTreeK + 1)];
    for (size_t i = 0; i < hit_count; ++i) {
      Keys keys;
      measure_two(tree_.panels, pairs(), panels_ + 2 * hits[i], start, words_, keys);
      lanes[i] = 0;
      for (size_t v = 0; v < kKeyVectors; v += 2) {
        lanes[i] |= short_lane_bits(keys[v] <= limits, keys[v + 1] <= limits) << v * kShortLanes;
      }
    }
    RowId* const rows = found.rows;
    size_t marked = 0, count = 0;
    for (size_t i = 0; i < hit_count; ++i) {
      const uint32_t near = lanes[i];
      const Ints places = lane_numbers() + static_cast<int32_t>(hits[i] * 2 * kPanelUnit);
      NEARKIN_UNROLL
      for (int32_t first = 0; first < 2 * int32_t{kPanelUnit}; first += int32_t{kLanes}) {
        const unsigned chosen = near >> first & first_lanes(kLanes);
        store_chosen(rows + marked, places + first, chosen);
        marked += count_lanes(chosen);
      }
      if (marked > most) return false;
    }
    const PanelRows* const panel_rows = tree_.rows;
    const uint32_t* const panels = panels_;
    for (size_t i = 0; i < marked; ++i) {
      const PanelRows panel = panel_rows[panels[rows[i] / kPanelUnit]];
      const size_t lane = rows[i] % kPanelUnit;
      if (__builtin_expect(lane < panel.count, 1)) rows[count++] = panel.rows[lane];
    }
    task_.work.listed += found.count = count;
    found.fetched = fetch_listed(task_.data->rows, rows, count);
    expect(task_, &found.exact.found.query);
    return true;
  }

  NEARKIN_APART bool finish(Found& found, Queries& unproven) {
    Neighbours& nearest = found.exact.found;
    // Rows that are too far to be proven needn't be sorted.
    const double radius = nearest.worst.distance;
    if (const Form form = task_.data->metric.form;
        form == Form::euclidean || form == Form::manhattan) {
      const double steps = found.query.steps_of(found.limit) - found.query.margin;
      if (found.limit < limit_of(found))
        nearest.worst.distance = lesser(radius, steps / tree_.grid.inverse_step / frame_.scale);
    }
    verify(task_, {found.rows, 0, found.count, Listing::unfiltered, found.fetched}, found.exact);
    settle(nearest);
    if (nearest.size < task_.k) nearest.worst.distance = radius;
    const bool proven = limit_of(found) <= found.limit;
    proven ? deliver(nearest) : unproven.add(nearest.query);
    return proven;
  }

  const Frame& frame_;
  const ByteTree tree_;
  Task& task_;
  size_t k_;
  const size_t sets_;
  const size_t most_listed_;
  float likely_error_;  // of a distance on the grid
  float* const point_;
  double* const scratch_;
  Link* const queue_;
  Link* const leaves_;
  uint32_t* const panels_;
  Link* const later_;
  int32_t* const later_bounds_;
  uint16_t* const nearest_;  // the least key of each two panels
  uint32_t* const hits_;
  Queries unproven_, left_;
  Found found_[2];
  int last_limit_ = 0;

  // Of the query that is being searched:
  const GridQuery<kNorm>* query_;
  Bytes words_[kMostGridColumns / 2];
  uint8_t raised_[kMostGridColumns];
  Keys least_[kMostByteTreeK / kPerSet + 1];
  int limit_, kth_;
  size_t later_count_, measured_;
};

template <Norm kNorm>
void search_as(const Tree& tree, const ByteTree& bytes, Task& task) {
  if (bytes.grid.pairs == 4) return ByteWalk<kNorm, 4>(tree, bytes, task).run();
  if (bytes.grid.pairs == 8) return ByteWalk<kNorm, 8>(tree, bytes, task).run();
  ByteWalk<kNorm, 0>(tree, bytes, task).run();
}

}  // namespace

inline namespace NEARKIN_LEVEL {

float encode_tree(const ByteTree& tree, size_t begin, size_t end) {
  return (tree.grid.norm == Norm::l2 ? encode_nodes<Norm::l2> : encode_nodes<Norm::l1>)(tree, begin,
                                                                                        end);
}

void search_byte_tree(const Tree& tree, const ByteTree& bytes, Task& task) {
  (bytes.grid.norm == Norm::l2 ? search_as<Norm::l2> : search_as<Norm::l1>)(tree, bytes, task);
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
