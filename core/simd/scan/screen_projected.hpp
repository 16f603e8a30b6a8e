// The projected screen, which looks at a row in two stages.
//
// The first is the L2 screen on the leading principal components and the length of the rest. It
// only marks rows. Each of those gets a second look while its block is in the cache: the product of
// its bytes with the query's in all columns, which gives |q' - x'| and so the usual bound
//
//     |q - x| >= |q' - x'| - r(q) - r(x).
//
// Its lanes are summed exactly, and added in float32, whose few roundings kSquareSlack covers.
// Both keys come from the second look, so the limit falls as fast as under plain bytes.
#pragma once

#include "simd/scan/clusters.hpp"
#include "simd/scan/screen_l2.hpp"

namespace nearkin {
namespace {

// A vector of a row's raised bytes times a query's. A 16-bit sum takes one pair of products, which
// fits whatever the points' norms are.
NEARKIN_INLINE WideInts byte_products(WideInts row, WideInts query) {
  ByteProducts sums;
  sums.start(0);
  sums.add(row, query);
  return sums.total();
}

class ProjectedScreen : public L2Screen<ByteProducts, Besides::tail> {
 public:
  static constexpr size_t kVectors = 0, kMostRanges = ClusterChooser::kMostRanges;

  struct Tile : L2Screen::Tile {
    int8_t* bytes;  // of all columns, one query after another
    WholePoint wholes[kQueries];
    WideInts starts[kQueries];  // the opposite of what the rows' offset adds to each lane
    uint8_t* swept;             // for each group, a bit for each cluster that was among the nearest
  };

  ProjectedScreen(const Codes& codes, Task& task)
      : L2Screen(codes, task), positions_(take<uint32_t>(*task.arena, kQueries * kMostMarked)) {}

  Tile make_tile() const {
    const size_t bytes = kQueries * codes_.projection.width;
    return {L2Screen::make_tile(),
            take<int8_t>(*task_.arena, bytes),
            {},
            {},
            take<uint8_t>(*task_.arena, chooser_.group_count())};
  }

  static size_t block() { return kClusterGroupRows; }

  // See ClusterChooser.
  size_t nearest_clusters(Tile& tile, size_t count, RowRange* ranges) const {
    return chooser_.nearest(tile.queries, count, tile.swept, ranges);
  }
  size_t wanted_clusters(const Tile& tile, const Query* queries, size_t count, size_t start,
                         RowRange* ranges) const {
    return chooser_.wanted(tile.queries, queries, count, tile.swept, start, ranges);
  }

  void pack(Tile& tile, const size_t* numbers, Query* queries, size_t count) const {
    L2Screen::pack(tile, numbers, queries, count);
    __builtin_memset(tile.swept, 0, chooser_.group_count());
    const size_t width = codes_.projection.width;
    for (size_t q = 0; q < count; ++q) {
      int8_t* const bytes = tile.bytes + q * width;
      tile.wholes[q] = encoder_.encode_all_columns(q, 0, 0, bytes);
      const WideInts offsets =
          splat_word(static_cast<int32_t>(ByteProducts::kRowOffset * 0x01010101u));
      tile.starts[q] = WideInts{};
      for (size_t c = 0; c < width; c += sizeof offsets) {
        tile.starts[q] -= byte_products(offsets, load<WideInts>(bytes + c));
      }
    }
  }

  // Writes the positions of the marked rows, asks for the rows, and returns their number. A hit
  // with further marks goes to the back of the queue, so no branch depends on how many it has.
  NEARKIN_APART size_t find_marked(size_t slot, Hit<0>* hit, Hit<0>* last, size_t end) const {
    uint32_t* const positions = positions_ + slot * kMostMarked;
    size_t count = 0;
    for (; hit != last; ++hit) {
      const auto [at, lanes] = *hit;
      const size_t position = at + static_cast<size_t>(__builtin_ctzll(lanes));
      positions[count] = static_cast<uint32_t>(position);
      count += position < end;
      note(last, at, lanes & (lanes - 1));
    }
    store(positions + count, Ints{});  // Spare lanes take the first row.
    const size_t width = codes_.projection.width;
    for (size_t i = 0; i < lesser(count, kMostFetched); ++i) {
      const int8_t* const row =
          codes_.projection.codes + codes_.projection.wholes[positions[i]].held * width;
      for (size_t c = 0; c < width; c += 64) __builtin_prefetch(row + c, 0, 2);
    }
    return count;
  }

  // Lists those of the marked rows that pass the second look.
  NEARKIN_APART void look_again(Query& query, const Tile& tile, size_t slot, size_t count) const {
    const uint32_t* const positions = positions_ + slot * kMostMarked;
    task_.work.refined += count;
    for (size_t first = 0; first < count; first += kMostAppended) {
      const size_t size = lesser(count - first, kMostAppended);
      // All products come first, since nothing among them can be mispredicted.
      Floats aparts[kMostAppended / kLanes], squares[kMostAppended / kLanes],
          residuals[kMostAppended / kLanes];
      uint64_t near = 0;
      for (size_t v = 0; v * kLanes < size; ++v) {
        measure(tile, slot, positions + first + v * kLanes, aparts[v], squares[v], residuals[v]);
        const Floats reach = (residuals[v] + query.limit) * (1 + 2 * kSquareSlack);
        near |= uint64_t{lane_bits(aparts[v] <= reach * reach)} << v * kLanes;
      }
      near &= ~uint64_t{0} >> (64 - size);
      if (near == 0) continue;
      const size_t before = query.list.size;
      do {
        const size_t v = static_cast<size_t>(__builtin_ctzll(near)) / kLanes;
        const Keys keys = near_keys(aparts[v], squares[v], residuals[v]);
        query.list.append(near >> v * kLanes & first_lanes(kLanes), keys.lower, keys.estimate,
                          load<Ints>(positions + first + v * kLanes));
        near &= ~(uint64_t{first_lanes(kLanes)} << v * kLanes);
      } while (near);
      for (RowId* row = query.list.rows + before; row != query.list.rows + query.list.size; ++row) {
        *row = held_row(*task_.data, codes_.projection.wholes[*row].held);
      }
      query.update();
    }
  }

 private:
  static constexpr size_t kMostMarked = kClusterGroupRows + kTileRows, kMostFetched = 64;

  // Gives near_keys its terms for a vector of rows.
  NEARKIN_INLINE void measure(const Tile& tile, size_t slot, const uint32_t* positions,
                              Floats& apart, Floats& squares, Floats& residuals) const {
    using Four = Vector<float, 4>;
    static_assert(sizeof(WholePoint) == sizeof(Four));
    const Projection& projection = codes_.projection;
    const size_t width = projection.width;
    const int8_t* const bytes = tile.bytes + slot * width;
    const int8_t* rows[kLanes];
    WideInts totals[kLanes];
    Four points[kLanes];
    NEARKIN_UNROLL
    for (size_t r = 0; r < kLanes; ++r) {
      rows[r] = projection.codes + projection.wholes[positions[r]].held * width;
      totals[r] = tile.starts[slot];
    }
    for (size_t c = 0; c < width; c += sizeof(WideInts)) {
      NEARKIN_UNROLL
      for (size_t r = 0; r < kLanes; ++r) {
        totals[r] += byte_products(load<WideInts>(rows[r] + c), load<WideInts>(bytes + c));
      }
    }
    Floats lanes[kLanes], fields[4];
    NEARKIN_UNROLL
    for (size_t r = 0; r < kLanes; ++r) {
      lanes[r] = to_floats(fold(totals[r]));
      points[r] = load<Four>(projection.wholes + positions[r]);
    }
    turn_fours(points, fields);
    const WholePoint own = tile.wholes[slot];
    squares = fields[1] + own.square;
    residuals = fields[2] + own.residual;
    apart = squares - sum_each(lanes) * (2 * own.step) * fields[0];
  }

  const ClusterChooser chooser_{codes_.clusters.groups, task_};
  uint32_t* const positions_;
};

}  // namespace
}  // namespace nearkin
