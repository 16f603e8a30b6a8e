// The few nearest rows by the Euclidean distance in few columns, for a packet of close queries at
// once: one in each lane.
//
// A task's queries are sorted by the tree's splits, and on within each leaf. A packet then measures
// one row at a time, and each lane keeps its k + 1 smallest sums in order, without a branch. The
// first k are verified. A lane's bound is the last sum, or a little above the k-th if that is less.
// No other row's sum is below it, so it proves the answer if it is above the limit of the k-th
// verified distance. Where it is not, as with ties, the query is left to the walk in walk.cpp.
//
// If the filter refuses each query's own row, k is one more here, which is quicker than testing
// every row that is measured.
#include "simd/tree/bounds.hpp"

namespace nearkin {
namespace {

// A key is the bits of a sum, with the row's place in the packet's list for the lowest of them.
constexpr int32_t kMostListed = 1 << 10, kPlaceBits = kMostListed - 1;
constexpr int32_t kNoKey = 0x7f800000, kGivenUp = INT32_MIN;

// Merges keys into kSlots sorted vectors, and replaces them with those that they push out.
template <size_t kSlots>
NEARKIN_APART void merge_keys(Ints* sorted, Ints* keys, size_t count) {
  Ints held[kSlots];
  NEARKIN_UNROLL
  for (size_t s = 0; s < kSlots; ++s) held[s] = sorted[s];
  for (size_t i = 0; i < count; ++i) {
    Ints key = keys[i];
    NEARKIN_UNROLL
    for (size_t s = 0; s < kSlots; ++s) {
      const Ints old = held[s];
      held[s] = lesser(old, key);
      key = greater(old, key);
    }
    keys[i] = key;
  }
  NEARKIN_UNROLL
  for (size_t s = 0; s < kSlots; ++s) sorted[s] = held[s];
}

// It may fill up to two slots more than it is asked to.
NEARKIN_INLINE void merge_keys(Ints* sorted, size_t slots, Ints* keys, size_t count) {
  for (; slots > 12; slots -= 12, sorted += 12) merge_keys<12>(sorted, keys, count);
  if (slots > 9) return merge_keys<12>(sorted, keys, count);
  if (slots > 6) return merge_keys<9>(sorted, keys, count);
  if (slots > 4) return merge_keys<6>(sorted, keys, count);
  if (slots > 2) return merge_keys<4>(sorted, keys, count);
  merge_keys<2>(sorted, keys, count);
}

template <size_t kColumns>
class PacketWalk {
 public:
  PacketWalk(const Tree& tree, Task& task)
      : top_(tree.top),
        task_(task),
        data_(*task.data),
        k_(task.k + (task.filter.own != nullptr)),
        stride_(round_up(task.count + 2 * kLanes, 1024) + 3 * kLanes),  // apart in the cache
        lines_(take<float>(*task.arena, 2 * (kColumns + 1) * stride_)),
        homes_(take<Home>(*task.arena, task.count)),
        left_(take<size_t>(*task.arena, task.count)),
        found_(make_neighbours(task, k_ + 1)) {
    // For any gap g and error e, (d + e)^2 <= (1 + g) d^2 + (1 + 1 / g) e^2.
    reduced_.prepare(top_.frame, top_.largest, kColumns, 0);
    least_gap_ = reduced_.expected_limit(0) * (4 / kGap);
  }

  void run() {
    with_kernel_type(task_.queries, [&](auto* values) { place_queries(values); });
    route(*top_.root, 0, 0, 0, task_.count);
    // Rows and results are scattered in memory, so a packet is finished only after the next search.
    Packet *packet = packets_, *waiting = nullptr;
    for (size_t first = 0, failures = 0; first < task_.count;) {
      search(*packet, first);
      first += packet->size;
      if (waiting) failures = finish(*waiting) > kLanes / 2 ? failures + 1 : 0;
      waiting = packet;
      packet = packets_ + (packet == packets_);
      // Where packets keep failing, ever more queries are left untried.
      const size_t untried = failures < 4 ? 0 : kLanes << lesser<size_t>(failures - 4, 5);
      for (const size_t end = lesser(first + untried, task_.count); first < end; ++first)
        leave(number(first));
    }
    if (waiting) finish(*waiting);
    task_.numbers = left_;
    task_.count = left_count_;
  }

 private:
  static_assert(kColumns < kSumLanes, "the canonical sum takes the columns one by one");

  // A packet that has measured this many rows is too spread out, or too far from the rows.
  static constexpr size_t kMostMeasured = 4096;

  static constexpr float kGap = 1.0f / 256;

  // The leaf in which a query falls.
  struct Home {
    const Node* node;
    uint32_t slot;
    uint32_t position;  // of its first row in the tree
  };

  struct Packet {
    size_t size;
    size_t numbers[kLanes];  // The last query fills any spare lanes.
    Floats point[kColumns];
    float low[kColumns], high[kColumns];
    Ints homes;  // their positions
    Ints sorted[kMostPacketK + 3];
    Ints bound;
    size_t measured;
    int32_t listed;
    RowId rows[kMostListed];
    RowId nearest[kMostPacketK][kLanes];
  };

  // The queries' coordinates in each column, and after those their places in the task.
  NEARKIN_INLINE float* line(size_t c) const { return lines_ + c * stride_; }

  NEARKIN_INLINE size_t number(size_t q) const {
    return task_.numbers[load<uint32_t>(line(kColumns) + q)];
  }

  NEARKIN_INLINE void leave(size_t query) { left_[left_count_++] = query; }

  template <class T>
  NEARKIN_APART void place_queries(const T* values) {
    constexpr size_t kAhead = 24;
    for (size_t q = 0; q < task_.count; ++q) {
      prefetch(values + task_.numbers[lesser(q + kAhead, task_.count - 1)] * kColumns,
               kColumns * sizeof(T));
      float point[kColumns];
      place_in_frame(values + task_.numbers[q] * kColumns, kColumns, top_.frame, point);
      for (size_t c = 0; c < kColumns; ++c) line(c)[q] = point[c];
      store(line(kColumns) + q, static_cast<uint32_t>(q));
    }
    for (size_t c = 0; c <= kColumns; ++c) store(line(c) + task_.count, Floats{});
  }

  // Moves the queries that are below the pivot to the front, and returns where they end.
  NEARKIN_APART size_t partition(size_t begin, size_t end, size_t axis, float pivot) {
    const size_t lines = kColumns + 1, stride = stride_;
    float *const own = lines_, *const spare = own + lines * stride;
    Floats after[kColumns + 1];  // Whole vectors are written.
    for (size_t c = 0; c < lines; ++c) after[c] = load<Floats>(own + c * stride + end);
    size_t middle = begin, above = 0;
    for (size_t q = begin; q < end; q += kLanes) {
      const unsigned present = first_lanes(end - q);
      const unsigned low = lane_bits(load<Floats>(own + axis * stride + q) < pivot) & present;
      Floats values[kColumns + 1];
      for (size_t c = 0; c < lines; ++c) values[c] = load<Floats>(own + c * stride + q);
      for (size_t c = 0; c < lines; ++c) {
        store_chosen(own + c * stride + middle, bits_as<Ints>(values[c]), low);
        store_chosen(spare + c * stride + above, bits_as<Ints>(values[c]), present & ~low);
      }
      middle += count_lanes(low);
      above += count_lanes(present & ~low);
    }
    for (size_t i = 0; i < above; i += kLanes) {
      for (size_t c = 0; c < lines; ++c) {
        store(own + c * stride + middle + i, load<Floats>(spare + c * stride + i));
      }
    }
    for (size_t c = 0; c < lines; ++c) store(own + c * stride + end, after[c]);
    return middle;
  }

  // Sorts queries by a node's splits from `place` on, which are numbered as a binary heap is.
  void route(const Node& node, uint32_t position, size_t place, size_t begin, size_t end) {
    if (begin == end) return;
    if (place < kFanOut - 1) {
      const float pivot = node.pivot[place];
      const size_t middle =
          pivot < kInfinity ? partition(begin, end, node.axis[place], pivot) : end;
      route(node, position, 2 * place + 1, begin, middle);
      return route(node, position, 2 * place + 2, middle, end);
    }
    const auto slot = static_cast<uint32_t>(place - (kFanOut - 1));
    position += node.before[slot];
    if (node.kind[slot] == Child::node)
      return route(inner_node(node, slot), position, 0, begin, end);
    for (size_t q = begin; q < end; ++q) homes_[q] = {&node, slot, position};
    float low[kColumns], high[kColumns];
    for (size_t c = 0; c < kColumns; ++c) {
      low[c] = node_bounds(node)[2 * c * kFanOut + slot];
      high[c] = node_bounds(node)[(2 * c + 1) * kFanOut + slot];
    }
    halve(low, high, begin, end, 6);
  }

  // Sorts queries within a box, by halving its longest side.
  void halve(float* low, float* high, size_t begin, size_t end, int depth) {
    if (end - begin <= kLanes + kLanes / 2 || depth == 0) return;
    size_t axis = 0;
    for (size_t c = 1; c < kColumns; ++c) {
      axis = high[c] - low[c] > high[axis] - low[axis] ? c : axis;
    }
    const float bottom = low[axis], top = high[axis], pivot = (bottom + top) / 2;
    const size_t middle = partition(begin, end, axis, pivot);
    high[axis] = pivot;
    halve(low, high, begin, middle, depth - 1);
    high[axis] = top;
    low[axis] = pivot;
    halve(low, high, middle, end, depth - 1);
    low[axis] = bottom;
  }

  NEARKIN_APART void search(Packet& packet, size_t first) {
    const size_t size = lesser(task_.count - first, kLanes);
    const Ints present = lane_numbers() < static_cast<int32_t>(size);
    packet.size = size;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      packet.numbers[lane] = number(first + lesser(lane, size - 1));
    }
    for (size_t c = 0; c < kColumns; ++c) {
      packet.point[c] = present ? load<Floats>(line(c) + first) : splat(line(c)[first]);
      packet.low[c] = lane_least(packet.point[c]);
      packet.high[c] = lane_most(packet.point[c]);
    }
    for (size_t s = 0; s < k_ + 3; ++s) packet.sorted[s] = Ints{} + kNoKey;
    packet.bound = Ints{} + kNoKey;
    packet.measured = packet.listed = 0;
    packet.rows[0] = 0;
    // Each query's own leaf comes first, so that no lane starts the walk without a bound.
    int32_t positions[kLanes];
    for (size_t lane = 0; lane < kLanes; ++lane) {
      positions[lane] = static_cast<int32_t>(homes_[first + lesser(lane, size - 1)].position);
    }
    packet.homes = load<Ints>(positions);
    for (unsigned lanes = first_lanes(size); lanes;) {
      const Home home = homes_[first + static_cast<size_t>(__builtin_ctz(lanes))];
      lanes &= lane_bits(packet.homes != static_cast<int32_t>(home.position));
      if (home.node->kind[home.slot] == Child::leaf) scan_leaf(packet, *home.node, home.slot);
    }
    visit(packet, *top_.root, 0);
    task_.work.screened += packet.measured * size;

    expect(task_, packet.numbers, size);
    for (size_t lane = 0; task_.filter.own && lane < size; ++lane)
      __builtin_prefetch(task_.filter.own + packet.numbers[lane]);
    for (size_t s = 0; s < k_; ++s) {
      int32_t places[kLanes];
      store(places, packet.sorted[s] & kPlaceBits);
      for (size_t lane = 0; lane < kLanes; ++lane)
        packet.nearest[s][lane] = packet.rows[places[lane]];
    }
    if (k_ == 1) fetch_rows(packet.nearest[0], kLanes);
  }

  NEARKIN_INLINE void fetch_rows(const RowId* rows, size_t count) const {
    const char* const first = static_cast<const char*>(data_.rows.data);
    const size_t bytes = row_bytes_;
    for (size_t i = 0; i < count; ++i) {
      __builtin_prefetch(first + rows[i] * bytes);
      if (kColumns > 2) __builtin_prefetch(first + rows[i] * bytes + bytes - 1);
    }
  }

  // A sum that is likely to be above the proven limit of a row with this sum.
  NEARKIN_INLINE Floats beyond(Floats sums) const {
    return multiply_add(sums, splat(1 + kGap), splat(least_gap_));
  }

  // Each lane passes over whatever lies above its bound, which never rises.
  NEARKIN_INLINE void tighten(Packet& packet) const {
    const Floats kth = bits_as<Floats>(packet.sorted[k_ - 1] & ~kPlaceBits);
    packet.bound = lesser(packet.bound, lesser(packet.sorted[k_], bits_as<Ints>(beyond(kth))));
  }

  void visit(Packet& packet, const Node& node, uint32_t position) {
    task_.work.nodes += kLanes;
    // The children are tried against the packet's box first, side by side.
    const int32_t loosest = lane_most(packet.bound);
    Ints order[kNodeVectors];
    for (size_t v = 0; v < kNodeVectors; ++v) {
      const float* bounds = node_bounds(node) + v * kLanes;
      Floats sums = {};
      for (size_t c = 0; c < kColumns; ++c, bounds += 2 * kFanOut) {
        const Floats gap = greater(load<Floats>(bounds) - packet.high[c],
                                   packet.low[c] - load<Floats>(bounds + kFanOut));
        sums = powers_.add(sums, greater(gap, Floats{}));
      }
      order[v] = slot_keys(sums, (bits_as<Ints>(sums) <= loosest) & filled(node, v), v);
    }
    for (int32_t key; (key = take_least(order)) != INT32_MAX;) {
      const auto slot = static_cast<size_t>(key & kSlotBits);
      const float* bounds = node_bounds(node) + slot;
      Floats sums = {};
      for (size_t c = 0; c < kColumns; ++c, bounds += 2 * kFanOut) {
        const Floats point = packet.point[c];
        sums = powers_.add(
            sums, lesser(greater(point, splat(bounds[0])), splat(bounds[kFanOut])) - point);
      }
      const Ints wanted = bits_as<Ints>(sums) <= packet.bound;
      const uint32_t begin = position + node.before[slot];
      if (!lane_bits(wanted)) continue;
      if (node.kind[slot] == Child::node) {
        visit(packet, inner_node(node, slot), begin);
      } else if (node.kind[slot] == Child::subtree) {
        give_up(packet, wanted);
      } else if (!lane_bits(packet.homes == static_cast<int32_t>(begin))) {
        scan_leaf(packet, node, slot);
      }
    }
  }

  NEARKIN_INLINE void give_up(Packet& packet, Ints lanes) const {
    packet.bound = lanes ? Ints{} + kGivenUp : packet.bound;
  }

  // Lists the rows that any lane wants, and merges their keys.
  NEARKIN_APART void scan_leaf(Packet& packet, const Node& node, size_t slot) {
    const size_t size = node.size[slot];
    packet.measured += size;
    Floats point[kColumns];
    for (size_t c = 0; c < kColumns; ++c) point[c] = packet.point[c];
    for (size_t begin = 0; begin < size; begin += kSliceRows) {
      if (packet.measured > kMostMeasured || packet.listed + kSliceRows > kMostListed) {
        return give_up(packet, ~Ints{});
      }
      const float* const values = static_cast<const float*>(node.child[slot]) + begin;
      const RowId* const rows = leaf_rows(node, slot, kColumns) + begin;
      const size_t length = lesser(size - begin, kSliceRows);
      const auto sums_of = [&](size_t row) NEARKIN_IN_PLACE {
        Floats sums = {};
        for (size_t c = 0; c < kColumns; ++c)
          sums = powers_.add(sums, values[c * size + row] - point[c]);
        return bits_as<Ints>(sums);
      };
      RowId* const listed = packet.rows + packet.listed;
      Ints place = Ints{} + packet.listed;
      size_t count = 0;
      if (k_ == 1) {  // Every row is listed, and the two smallest keys stay in registers.
        Ints first = packet.sorted[0], second = packet.sorted[1];
        for (; count < length; ++count, place += 1) {
          const Ints key = (sums_of(count) & ~kPlaceBits) | place;
          second = lesser(second, greater(first, key));
          first = lesser(first, key);
        }
        for (size_t i = 0; i < count; i += kLanes) store(listed + i, load<Ints>(rows + i));
        packet.sorted[0] = first;
        packet.sorted[1] = second;
      } else {
        const Ints bound = packet.bound;
        Ints keys[kSliceRows];
        for (size_t row = 0; row < length; ++row) {
          const Ints sums = keys[count] = sums_of(row);
          listed[count] = rows[row];
          count += lane_bits(sums < bound) != 0;
        }
        fetch_rows(listed, count);
        for (size_t i = 0; i < count; ++i, place += 1) keys[i] = (keys[i] & ~kPlaceBits) | place;
        merge_keys(packet.sorted, k_ + 1, keys, count);
      }
      packet.listed += static_cast<int32_t>(count);
      tighten(packet);
    }
  }

  // Writes the canonical distances of some lanes' rows. A sum that is out of range gives NaN.
  template <class T>
  NEARKIN_INLINE void measure(const T* values, const RowId (*rows)[kLanes], size_t first_lane) {
    Doubles query[kColumns];
    for (size_t c = 0; c < kColumns; ++c) query[c] = load<Doubles>(exact_[c] + first_lane);
    const double smallest = data_.metric.smallest_sum, *const periods = data_.metric.periods;
    for (size_t s = 0; s < k_; ++s) {
      const T* points[kDoubleLanes];
      for (size_t lane = 0; lane < kDoubleLanes; ++lane) {
        points[lane] = values + rows[s][first_lane + lane] * kColumns;
      }
      Doubles sum = {}, largest = {};
      for (size_t c = 0; c < kColumns; ++c) {
        Doubles gap = magnitude(gather(points, c) - query[c]);
        if (periods) gap = lesser(periods[c] - gap, gap);
        sum += gap * gap;
        largest = greater(largest, gap);
      }
      const Longs in_range = ((sum >= smallest) & (sum < double{kInfinity})) | (largest == 0);
      store(distances_[s] + first_lane, bits_as<Longs>(square_root(sum)) | ~in_range);
    }
  }

  template <class T>
  NEARKIN_INLINE void widen_queries(const T* values, const size_t* numbers) {
    for (size_t first = 0; first < kLanes; first += kDoubleLanes) {
      const T* points[kDoubleLanes];
      for (size_t i = 0; i < kDoubleLanes; ++i) points[i] = values + numbers[first + i] * kColumns;
      for (size_t c = 0; c < kColumns; ++c) store(exact_[c] + first, gather(points, c));
    }
  }

  // Delivers the queries whose answers are proven, and returns how many it leaves.
  NEARKIN_APART size_t finish(const Packet& packet) {
    const size_t size = packet.size, k = k_, left_before = left_count_;
    with_kernel_type(task_.queries, [&](auto* values) { widen_queries(values, packet.numbers); });
    with_kernel_type(data_.rows, [&](auto* values) {
      for (size_t lane = 0; lane < kLanes; lane += kDoubleLanes)
        measure(values, packet.nearest, lane);
    });
    task_.work.listed += static_cast<size_t>(packet.listed);
    task_.work.verified += k * size;

    const auto size_of = [&](size_t c) NEARKIN_IN_PLACE {
      const double own = lesser(greater(packet.high[c], -packet.low[c]), top_.largest[c]);
      if (!data_.metric.periods) return own;
      double highest = 0;
      for (const double value : exact_[c]) highest = greater(highest, value);
      return own + wall_size(data_, top_.frame, c, highest);
    };
    reduced_.prepare_by(top_.frame, size_of, kColumns, 0);
    const Floats others = bits_as<Floats>(packet.bound & ~kPlaceBits);
    // Most answers are in order and proven as they stand.
    unsigned whole = 0;
    for (size_t first = 0; is_plain_ && first < kLanes; first += kDoubleLanes) {
      Doubles last = splat(-1.0);
      Longs is_whole = ~Longs{};
      for (size_t s = 0; s < k; ++s) {
        const Doubles distances = load<Doubles>(distances_[s] + first);
        is_whole &= last < distances;
        last = distances;
      }
      is_whole &=
          reduced_.limits(last) < load_doubles(reinterpret_cast<const float*>(&others) + first);
      whole |= double_lane_bits(is_whole) << first;
    }
    deliver(task_,
            {packet.numbers, kLanes, whole &= first_lanes(size), distances_[0], packet.nearest[0]});
    Neighbour* const items = found_.items;
    for (unsigned rest = first_lanes(size) & ~whole; rest; rest &= rest - 1) {
      const auto lane = static_cast<size_t>(__builtin_ctz(rest));
      bool ascends = true;
      double last = -1;
      for (size_t s = 0; s < k; last = distances_[s++][lane]) {
        items[s] = {distances_[s][lane], packet.nearest[s][lane]};
        ascends &= last < distances_[s][lane];
      }
      if ((ascends || sort_few(items)) && reduced_.limit(items[k - 1].distance) < others[lane] &&
          (!data_.metric.periods || is_clear_of_walls(lane, items[k - 1].distance))) {
        found_.size = task_.k;
        found_.query = packet.numbers[lane];
        if (task_.filter.own) close_up(items, own_row(task_.filter, found_.query));
        deliver(found_);
      } else {
        leave(packet.numbers[lane]);
      }
    }
    return left_count_ - left_before;
  }

  // Moves up the items that come after this row.
  NEARKIN_INLINE void close_up(Neighbour* items, RowId row) const {
    for (size_t s = 0, passed = 0; s + 1 < k_; ++s) {
      passed |= items[s].row == row;
      items[s] = items[s + passed];
    }
  }

  // Returns false if a distance is NaN.
  NEARKIN_APART bool sort_few(Neighbour* items) const {
    for (size_t i = 0; i < k_; ++i) {
      const Neighbour item = items[i];
      if (item.distance != item.distance) return false;
      size_t place = i;
      for (; place > 0 && ranks_before(item, items[place - 1]); --place)
        items[place] = items[place - 1];
      items[place] = item;
    }
    return true;
  }

  // The query had no image, which is right if it lies in the box, and no gap from an image can be
  // within the distance.
  NEARKIN_INLINE bool is_clear_of_walls(size_t lane, double distance) const {
    bool clear = true;
    for (size_t c = 0; c < kColumns; ++c) {
      const double period = data_.metric.periods[c], value = exact_[c][lane];
      const double offset = shortest_offset(value - top_.frame.origin[c], period);
      clear &= period == kInfinity || (value >= 0 && value < period &&
                                       distance + magnitude(offset) < period * (0.5 - 0x1p-40));
    }
    return clear;
  }

  const Subtree& top_;
  Task& task_;
  const Dataset& data_;
  const Powers<Norm::l2> powers_ = {2};
  const size_t k_;
  const size_t stride_;
  const size_t row_bytes_ = row_bytes(data_.rows);
  const bool is_plain_ = !task_.filter.own && !data_.metric.periods;
  float least_gap_;
  float* const lines_;  // and as many spare ones
  Home* const homes_;
  size_t* const left_;  // the numbers of the queries that are not answered
  size_t left_count_ = 0;
  Neighbours found_;
  Packet packets_[2];
  PoweredSum<Powers<Norm::l2>> reduced_ = make_powered_sum(data_, powers_);
  double exact_[kColumns][kLanes];  // the queries of the packet that is being finished
  double distances_[kMostPacketK][kLanes];
};

}  // namespace

inline namespace NEARKIN_LEVEL {

void search_in_packets(const Tree& tree, Task& task) {
  static_assert(kMostPacketColumns == 4);
  const size_t columns = task.queries.columns;
  if (is_widened(task.queries) || is_widened(task.data->rows)) return;
  if (columns == 1) return PacketWalk<1>(tree, task).run();
  if (columns == 2) return PacketWalk<2>(tree, task).run();
  if (columns == 3) return PacketWalk<3>(tree, task).run();
  PacketWalk<4>(tree, task).run();
}

}  // namespace NEARKIN_LEVEL
}  // namespace nearkin
