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
  static constexpr size_t kVectors = 0;

  struct Tile : L2Screen::Tile {
    int8_t* bytes;  // of all columns, one query after another
    WholePoint wholes[kQueries];
    WideInts starts[kQueries];  // the opposite of what the rows' offset adds to each lane
  };

  ProjectedScreen(const Codes& codes, Task& task)
      : L2Screen(codes, task), positions_(take<uint32_t>(*task.arena, block() + kTileRows)) {}

  Tile make_tile() const {
    const size_t bytes = kQueries * codes_.projection.width;
    return {L2Screen::make_tile(), take<int8_t>(*task_.arena, bytes), {}, {}};
  }

  void pack(Tile& tile, const size_t* numbers, Query* queries, size_t count) const {
    L2Screen::pack(tile, numbers, queries, count);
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

  // Lists those of the marked rows that pass the second look.
  NEARKIN_APART void look_again(Query& query, const Tile& tile, size_t slot, Hit<0>* first,
                                Hit<0>* last, size_t end) const {
    const size_t count = find_marked(first, last, end), width = codes_.projection.width;
    const int8_t* const bytes = tile.bytes + slot * width;
    const WholePoint own = tile.wholes[slot];
    task_.work.refined += count;
    for (size_t done = 0; done < count; done += kLanes) {
      const uint32_t* const positions = positions_ + done;
      Floats steps, squares, residuals;
      const int8_t* rows[kLanes];
      WideInts totals[kLanes];
      NEARKIN_UNROLL
      for (size_t r = 0; r < kLanes; ++r) {
        const WholePoint& row = codes_.projection.wholes[positions[r]];
        steps[r] = row.step;
        squares[r] = row.square;
        residuals[r] = row.residual;
        rows[r] = codes_.projection.codes + positions[r] * width;
        totals[r] = tile.starts[slot];
      }
      for (size_t c = 0; c < width; c += sizeof(WideInts)) {
        NEARKIN_UNROLL
        for (size_t r = 0; r < kLanes; ++r) {
          totals[r] += byte_products(load<WideInts>(rows[r] + c), load<WideInts>(bytes + c));
        }
      }
      Floats lanes[kLanes];
      NEARKIN_UNROLL
      for (size_t r = 0; r < kLanes; ++r) lanes[r] = to_floats(fold(totals[r]));
      squares += own.square;
      const Floats apart = squares - sum_each(lanes) * (2 * own.step) * steps;
      const Keys keys = near_keys(apart, squares, residuals + own.residual);
      const unsigned near = lane_bits(keys.lower <= query.limit) & first_lanes(count - done);
      if (near == 0) continue;
      Ints ids;
      for (size_t r = 0; r < kLanes; ++r)
        ids[r] = static_cast<int32_t>(held_row(*task_.data, positions[r]));
      query.list.append(near, keys.lower, keys.estimate, ids);
      query.update();
    }
  }

 private:
  // Writes the positions of the marked rows, and returns their number. A hit with further marks
  // goes to the back of the queue, so no branch depends on how many it has.
  NEARKIN_INLINE size_t find_marked(Hit<0>* hit, Hit<0>* last, size_t end) const {
    uint32_t* const positions = positions_;
    size_t count = 0;
    for (; hit != last; ++hit) {
      const auto [at, lanes] = *hit;
      const size_t position = at + static_cast<size_t>(__builtin_ctzll(lanes));
      positions[count] = static_cast<uint32_t>(position);
      count += position < end;
      note(last, at, lanes & (lanes - 1));
    }
    store(positions + count, Ints{});  // Spare lanes take the first row.
    return count;
  }

  uint32_t* const positions_;
};

}  // namespace
}  // namespace nearkin
