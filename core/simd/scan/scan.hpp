// The scan: a batch of queries against all rows, a cache's worth of rows at a time.
#pragma once

#include "simd/candidates/search.hpp"
#include "simd/metric/embed.hpp"

namespace nearkin {
namespace {

constexpr size_t kLargestBlock = 2048;

// Blocks are whole register tiles, but for the last.
#if defined(NEARKIN_AVX512)
constexpr size_t kTileRows = kMostTileRows;
#else
constexpr size_t kTileRows = kPanelUnit;
#endif

// The ids of the held rows from `position` on. Lanes past the last row hold anything.
NEARKIN_INLINE Ints held_rows(const Dataset& data, size_t position) {
  using Ids = Vector<RowId, kLanes>;
  if (!data.first_copies) {
    return bits_as<Ints>(bits_as<Ids>(lane_numbers()) + static_cast<RowId>(position));
  }
  Ids ids;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    ids[lane] = data.first_copies[lesser(position + lane, data.distinct - 1)];
  }
  return bits_as<Ints>(ids);
}

// Copies a vector's worth of points into lanes, with each column `stride` after the last.
NEARKIN_INLINE void turn_points(const float* points, size_t columns, float* lanes, size_t stride) {
  for (size_t c = 0; c < columns; c += 4) {
    Vector<float, 4> fours[kLanes];
    Floats turned[4];
    for (size_t r = 0; r < kLanes; ++r) fours[r] = load<Vector<float, 4>>(points + r * columns + c);
    turn_fours(fours, turned);
    for (size_t j = 0; j < 4; ++j) {
      if (c + j < columns) store(lanes + (c + j) * stride, turned[j]);
    }
  }
}

// The rows in a block: whole tiles that fill about `kBlockBytes`.
inline size_t block_rows(size_t bytes_per_row) {
  constexpr size_t kBlockBytes = size_t{96} << 10;
  return round_up(lesser(1 + kBlockBytes / bytes_per_row, kLargestBlock), kTileRows);
}

// A tile's rows, of which some may be near a query, with what the kernel summed for them.
template <size_t kVectors>
struct alignas(kVectors > 2 ? 64 : sizeof(Floats)) Hit {
  // Of so many rows most are far, so it pays to know which are not.
  static constexpr bool kNamesLanes = kVectors > 2;
  Floats values[kVectors];
  size_t at;
  uint64_t lanes;
};

// For a screen that takes a second look at each row, and needs no sums.
template <>
struct Hit<0> {
  static constexpr bool kNamesLanes = true;
  size_t at;
  uint64_t lanes;
};

// Every tile is written down, and the pointer moves on only past a hit. So the kernel has no
// branch to mispredict.
template <size_t kVectors>
NEARKIN_INLINE void note(Hit<kVectors>*& next, size_t at, uint64_t lanes) {
  next->at = at;
  if constexpr (Hit<kVectors>::kNamesLanes) next->lanes = lanes;
  next += lanes != 0;
}

// Some of the rows, by their positions.
struct RowRange {
  size_t begin, end;
};

struct Keys {
  Floats lower;
  Floats estimate;
};

// A screen has these members:
//   Query           a Search, which allocate(query) prepares
//   Tile            up to kQueries queries in the kernel's form: make_tile() and pack(tile, ...)
//   block()         the most rows that it takes at a time, and open(begin, end) to begin on them
//   sweep(...)      the kernel: notes the hits of a tile among those rows, kVectors to a hit.
//                   It may be a template of how many of the tile's queries are used.
//   keys(...)       the shortlist's keys for one vector of a hit
//   look_again(...) in place of that, after find_marked(...), if kVectors is 0. It has room for
//                   a hit for each row.
//                   Its rows may lie in clusters, which nearest_clusters and wanted_clusters
//                   choose.
template <class AnyScreen>
class Scan {
 public:
  Scan(Task& task, AnyScreen screen, bool in_clusters = false)
      : task_(task),
        in_clusters_(in_clusters),
        screen_(screen),
        block_(lesser(screen.block(), round_up(task.end - task.begin, kTileRows))),
        active_(task.count),
        queries_(take<Query>(*task.arena, active_)),
        numbers_(take<size_t>(*task.arena, active_)),
        tiles_(take<Tile>(*task.arena, (active_ + kQueries - 1) / kQueries)) {
    for (auto& hits : hits_) hits = take<Hit<kVectors>>(*task.arena, block_ / kHitRows + 1);
    for (size_t q = 0; q < active_; ++q) {
      if (q % kQueries == 0) tiles_[q / kQueries] = screen_.make_tile();
      screen_.allocate(queries_[q]);
      queries_[q].start(numbers_[q] = task.numbers[q]);
    }
  }

  void run() {
    while (active_ > 0 && pass()) {
      size_t lost = 0;
      for (size_t q = 0; q < active_; ++q) {
        queries_[q].prepare_to_finish();
        if (queries_[q].finish()) {
          deliver(queries_[q].exact.found);
        } else {
          queries_[q].start_again();
          queries_[lost] = queries_[q];
          numbers_[lost++] = numbers_[q];
        }
        if (gives_up()) return;
      }
      active_ = lost;
    }
  }

 private:
  using Query = typename AnyScreen::Query;
  using Tile = typename AnyScreen::Tile;
  static constexpr size_t kQueries = AnyScreen::kQueries, kVectors = AnyScreen::kVectors;
  static constexpr size_t kHitRows = kVectors ? kVectors * kLanes : 1;
  static_assert(kTileRows % kHitRows == 0 && kMostAppended % kHitRows == 0);
  static constexpr size_t kFewestVerified = 8;
  static constexpr bool kLooksAgain = kVectors == 0;

  bool gives_up() const { return task_.work.verified > task_.most_verified; }

  bool pass() {
    for (size_t q = 0; q < active_; q += kQueries) {
      screen_.pack(tiles_[q / kQueries], numbers_ + q, queries_ + q, members(q));
    }
    for (size_t q = 0; q < active_; ++q) queries_[q].begin();
    if constexpr (kLooksAgain) {
      if (in_clusters_) return pass_clusters();
    }
    for (size_t begin = task_.begin, end; begin < task_.end; begin = end) {
      // Limits tighten only between blocks, and at first they fall fast, so blocks start small.
      const size_t grown = round_up(greater(begin - task_.begin, 2 * task_.k + 32) / 2, kTileRows);
      end = lesser(begin + lesser(grown, block_), task_.end);
      screen_.open(begin, end);
      const RowRange block = {begin, end};
      for (size_t first = 0; first < active_; first += kQueries) sweep(first, &block, 1);
      if (gives_up()) return false;
      check_in(*task_.team);
    }
    return true;
  }

  bool pass_clusters() {
    RowRange ranges[AnyScreen::kMostRanges];
    for (size_t first = 0; task_.k > 0 && first < active_; first += kQueries) {
      const size_t count =
          screen_.nearest_clusters(tiles_[first / kQueries], members(first), ranges);
      for (size_t i = 0; i < count; ++i) sweep(first, ranges + i, 1);
      check_in(*task_.team);
    }
    for (size_t begin = task_.begin; begin < task_.end; begin += block_) {
      for (size_t first = 0; first < active_; first += kQueries) {
        const size_t count = screen_.wanted_clusters(tiles_[first / kQueries], queries_ + first,
                                                     members(first), begin, ranges);
        if (count > 0) sweep(first, ranges, count);
      }
      if (gives_up()) return false;
      check_in(*task_.team);
    }
    return true;
  }

  size_t members(size_t first) const { return lesser(kQueries, active_ - first); }

  // The ranges ascend, and lie within one block.
  NEARKIN_APART void sweep(size_t first, const RowRange* ranges, size_t range_count) {
    const Tile& tile = tiles_[first / kQueries];
    const size_t count = members(first), begin = ranges[0].begin, end = ranges[range_count - 1].end;
    float limits[kQueries];
    Hit<kVectors>* ends[kQueries];
    for (size_t q = 0; q < kQueries; ++q) {
      limits[q] = queries_[first + lesser(q, count - 1)].limit;
      ends[q] = hits_[q];
    }
    for (const RowRange* range = ranges; range != ranges + range_count; ++range) {
      task_.work.screened += count * (range->end - range->begin);
      if constexpr (requires { screen_.sweep(tile, limits, begin, end, ends); }) {
        screen_.sweep(tile, limits, range->begin, range->end, ends);
      } else if (kSpecialised && count == 1) {
        screen_.template sweep<kSpecialised ? 1 : kQueries>(tile, limits, range->begin, range->end,
                                                            ends);
      } else {
        screen_.template sweep<kQueries>(tile, limits, range->begin, range->end, ends);
      }
    }
    // All of a tile's marked rows are asked for before any is needed.
    [[maybe_unused]] size_t marked[kQueries];
    if constexpr (kLooksAgain) {
      for (size_t q = 0; q < count; ++q) {
        if (ends[q] != hits_[q]) marked[q] = screen_.find_marked(q, hits_[q], ends[q], end);
      }
    }
    for (size_t q = 0; q < count; ++q) {
      if (ends[q] == hits_[q]) continue;
      Query& query = queries_[first + q];
      if (refuses_only_own_)
        query.filters = task_.filter.own[numbers_[first + q]] - begin < end - begin;
      if constexpr (kLooksAgain) {
        screen_.look_again(query, tile, q, marked[q]);
      } else {
        list(query, tile, q, ends[q], end);
      }
      // A radius gains nothing by waiting, and the batch's other queries read the same rows now.
      if (task_.k == 0 && query.list.size >= kFewestVerified) query.finish();
    }
  }

  NEARKIN_APART void list(Query& query, const Tile& tile, size_t slot, const Hit<kVectors>* last,
                          size_t end) {
    const auto append = [&](const Hit<kVectors>& hit, size_t v) NEARKIN_IN_PLACE {
      const size_t at = hit.at + v * kLanes;
      const Keys keys = screen_.keys(tile, slot, hit.values[v], at);
      const unsigned near =
          lane_bits(keys.lower <= query.limit) & first_lanes(end - lesser(at, end));
      query.list.append(near, keys.lower, keys.estimate, held_rows(*task_.data, at));
    };
    const Hit<kVectors>* hit = hits_[slot];
    if constexpr (Hit<kVectors>::kNamesLanes) {
      // One vector at a time, and on to the next hit without a branch.
      for (uint64_t done = 0; hit != last; query.update()) {
        for (size_t i = 0; i < kMostAppended / kLanes && hit != last; ++i) {
          const size_t v = static_cast<size_t>(__builtin_ctzll(hit->lanes & ~done)) / kLanes;
          append(*hit, v);
          done |= uint64_t{first_lanes(kLanes)} << v * kLanes;
          const bool more = hit->lanes & ~done;
          hit += !more;
          done &= -uint64_t{more};
        }
      }
    } else {
      for (; hit != last; query.update()) {
        for (const auto* const pause = lesser(hit + kMostAppended / kHitRows, last); hit != pause;
             ++hit) {
          NEARKIN_UNROLL
          for (size_t v = 0; v < kVectors; ++v) append(*hit, v);
        }
      }
    }
  }

  Task& task_;
  const bool in_clusters_;
  const AnyScreen screen_;
  const size_t block_;
  size_t active_;  // the queries still to be answered come first
  Query* const queries_;
  size_t* const numbers_;
  Tile* const tiles_;
  Hit<kVectors>* hits_[kQueries];
  // Then only the block that holds a query's own row needs the filter.
  const bool refuses_only_own_ =
      task_.filter.own && !is_selective(task_.filter) && !task_.data->next_copy && !in_clusters_;
};

// The reduced distance of the integer screens is the plain proxy distance. Most of a far query's
// distance is the same for every row, and would leave float32 no digits for the rest. So for such a
// query that part, the offset, is kept in double and taken off the distance or off its square.
template <bool kOffSquare>
struct PlainDistance {
  static constexpr bool kSigned = true;
  const Dataset* data;
  double scale;
  double offset;  // 0 for a near query
  float slack;    // by which a true distance may exceed its proxy distance

  void prepare(const Dataset& dataset, const Frame& frame, double shared = 0) {
    data = &dataset;
    scale = frame.scale;
    offset = shared;
    slack = offset == 0 ? 2 * limit(0) : rounded_up(2 * far_sum(0) + 4 * error() * offset);
  }

  NEARKIN_INLINE float limit(double distance) const {
    if (offset == 0) return rounded_up(proxy_radius(*data, distance) * scale * kUp + kUnderflow);
    return signed_rounded_up(far_sum(distance) - offset * (1 - error()));
  }
  NEARKIN_INLINE float expected_limit(float estimate) const {
    return estimate + __builtin_fabsf(estimate) * (64 * kFloatRounding) + slack;
  }

 private:
  static constexpr double kUp = 1 + 16 * kFloatRounding;
  static constexpr double kUnderflow = 0x1p-50;  // above the root of any squares that underflow

  double error() const { return unrounded_error(*data); }
  double far_sum(double distance) const {
    const double radius = proxy_radius(*data, distance) * scale + kUnderflow;
    return (kOffSquare ? radius * radius : radius) * (1 + error());
  }
};

}  // namespace
}  // namespace nearkin
