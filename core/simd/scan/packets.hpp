// The few nearest of few rows by an L2 distance, for a packet of queries at once: one in each lane.
// On so small a table a query would spend longer on its codes and its shortlist than on the rows.
//
// A pair's key is a lower bound on its squared proxy distance,
//
//     (|q|^2 + |x|^2) (1 - slack) - 2 q.x,
//
// with the row's place for its lowest bits. Each lane keeps its k + 1 smallest keys in order, and
// the first k are verified. The last proves the answer if it is above the limit of the k-th
// distance. Where it is not, as with ties, all other rows within that limit are verified too.
//
// Write S for |q|^2 + |x|^2, and u for one rounding. No partial sum is above 2 S, so adding up the
// d products errs by at most (2 d + 3) u S. The squares err by (d + 2) u S, and rounding the points
// to float32 moves their squared distance by at most 4 u S. The slack is above all of that.
#pragma once

#include "simd/scan/scan.hpp"
#include "simd/scan/wide.hpp"

namespace nearkin {
namespace {

class PacketScan {
 public:
  PacketScan(const Frame& frame, Task& task)
      : frame_(frame),
        task_(task),
        data_(*task.data),
        columns_(task.queries.columns),
        k_(task.k + (task.filter.own != nullptr)),
        kept_(1 - static_cast<float>(4 * columns_ + 16) * kFloatRounding),
        room_(round_up(data_.distinct, kRows)),
        rows_(take<RowId>(*task.arena, room_)),
        listed_(take<RowId>(*task.arena, room_)),
        table_(take_coordinates(*task.arena, room_ * columns_)),
        squares_(take<float>(*task.arena, room_)),
        points_(take_coordinates(*task.arena, kQueries * columns_ + kLanes)),
        panel_(take<float>(*task.arena, kQueries * columns_)),
        keys_(take<int32_t>(*task.arena, kQueries * room_)),
        exact_(make_exact(task)) {}

  void run() {
    convert_rows();
    const bool is_plain = data_.metric.form == Form::euclidean && !data_.metric.weights &&
                          !data_.next_copy && !task_.radii && !task_.filter.own && size_ >= k_ &&
                          !is_widened(data_.rows) && !is_widened(task_.queries);
    for (size_t first = 0; first < task_.count; first += kQueries) {
      const size_t count = lesser(task_.count - first, kQueries);
      size_t numbers[kQueries];  // The last query fills any spare lanes.
      for (size_t lane = 0; lane < kQueries; ++lane)
        numbers[lane] = task_.numbers[first + lesser(lane, count - 1)];
      convert_queries(numbers, count);
      sweep();
      task_.work.screened += count * size_;
      task_.work.batched += count * size_;
      unsigned left = ~0u >> (32 - count);
      if (is_plain) left &= ~finish_together(numbers, count);
      for (; left; left &= left - 1) {
        const auto lane = static_cast<size_t>(__builtin_ctz(left));
        finish_alone(numbers[lane], lane);
      }
      if (task_.work.verified > task_.most_verified) return;
      check_in(*task_.team);
    }
  }

 private:
  static constexpr size_t kVectors = 2, kQueries = kVectors * kWideLanes;
  static constexpr size_t kRows = kWideLanes > kLanes ? 8 : 6;  // in registers at a time

  // The table has the rows that the mask allows, times -2. Its padding is infinitely far.
  void convert_rows() {
    for (size_t at = 0; at < data_.distinct; ++at) {
      RowId copy = held_row(data_, at);
      while (copy != kNoRow && !is_unmasked(task_.filter, copy)) copy = copy_after(data_, copy);
      if (copy == kNoRow) continue;
      float* const point = table_ + size_ * columns_;
      embed(data_, frame_, data_.rows, rows_[size_] = held_row(data_, at), exact_.point, point);
      squares_[size_++] = static_cast<float>(canonical_dot(point, point, columns_)) * kept_;
    }
    for (size_t i = 0, count = size_ * columns_; i < count; ++i) table_[i] *= -2;
    for (size_t at = size_; at < room_; ++at) squares_[at] = kInfinity;
    while (static_cast<size_t>(place_bits_) + 1 < room_) place_bits_ += place_bits_ + 1;
  }

  NEARKIN_INLINE void convert_queries(const size_t* numbers, size_t count) {
    const Matrix& queries = task_.queries;
    if (numbers[count - 1] - numbers[0] == count - 1) {
      embed_rows(data_, frame_, queries, numbers[0], count, columns_, exact_.point, points_);
    } else {
      for (size_t lane = 0; lane < count; ++lane)
        embed(data_, frame_, queries, numbers[lane], exact_.point, points_ + lane * columns_);
    }
    for (size_t lane = 0; lane < kQueries; lane += kLanes)
      turn_points(points_ + lane * columns_, columns_, panel_ + lane, kQueries);
  }

  NEARKIN_APART void sweep() {
    const size_t columns = columns_, slots = k_ + 1;
    const float* const panel = panel_;
    const auto column = [&](size_t c, size_t v) NEARKIN_IN_PLACE {
      return load<WideFloats>(panel + c * kQueries + v * kWideLanes);
    };
    const auto for_tile = [](auto step) NEARKIN_IN_PLACE {
      NEARKIN_UNROLL
      for (size_t i = 0; i < kRows * kVectors; ++i) step(i / kVectors, i % kVectors);
    };
    WideFloats own[kVectors] = {};
    for (size_t c = 0; c < columns; ++c) {
      for (size_t v = 0; v < kVectors; ++v)
        own[v] = multiply_add(column(c, v), column(c, v), own[v]);
    }
    for (size_t v = 0; v < kVectors; ++v) {
      own[v] *= kept_;
      for (size_t s = 0; s < slots; ++s) sorted_[s][v] = bits_as<WideInts>(splat_wide(kInfinity));
    }
    for (size_t top = 0; top < size_; top += kRows) {
      const float* const lines = table_ + top * columns;
      WideFloats sums[kRows][kVectors];
      for_tile([&](size_t r, size_t v)
                   NEARKIN_IN_PLACE { sums[r][v] = own[v] + squares_[top + r]; });
      size_t c = 0;
      do {
        for_tile([&](size_t r, size_t v) NEARKIN_IN_PLACE {
          sums[r][v] = multiply_add(splat_wide(lines[r * columns + c]), column(c, v), sums[r][v]);
        });
      } while (++c < columns);
      WideInts keys[kRows][kVectors];
      int32_t* const all = keys_ + top * kQueries;
      const int32_t key_bits = ~place_bits_;
      const WideInts places = WideInts{} + static_cast<int32_t>(top);
      for_tile([&](size_t r, size_t v) NEARKIN_IN_PLACE {
        keys[r][v] =
            (bits_as<WideInts>(sums[r][v]) & key_bits) | (places + static_cast<int32_t>(r));
        store(all + r * kQueries + v * kWideLanes, keys[r][v]);
      });
      if (slots <= 3) {
        merge<0, kRows>(keys);
        continue;
      }
      // Soon no lane wants more than the two smallest of these.
      for_tile([&](size_t r, size_t v) NEARKIN_IN_PLACE {
        if (r > 0) put_in_order(keys[0][v], keys[r][v]);
        if (r > 1) put_in_order(keys[1][v], keys[r][v]);
      });
      merge<0, 2>(keys);
      WideInts wanted = {};
      for (size_t v = 0; v < kVectors; ++v) {
        WideInts third = keys[2][v];
        NEARKIN_UNROLL
        for (size_t r = 3; r < kRows; ++r) third = lesser(third, keys[r][v]);
        wanted |= third < sorted_[k_][v];
      }
      if (lane_bits(fold(wanted))) merge<2, kRows>(keys);
    }
  }

  static NEARKIN_INLINE void put_in_order(WideInts& first, WideInts& second) {
    const WideInts old = first;
    first = lesser(old, second);
    second = greater(old, second);
  }

  template <size_t kBegin, size_t kEnd>
  NEARKIN_INLINE void merge(WideInts (&keys)[kRows][kVectors]) {
    const auto pass = [&](WideInts* sorted) NEARKIN_IN_PLACE {
      NEARKIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        WideInts held = sorted[v];
        NEARKIN_UNROLL
        for (size_t r = kBegin; r < kEnd; ++r) put_in_order(held, keys[r][v]);
        sorted[v] = held;
      }
    };
    const size_t k = k_;
    for (size_t s = 0; s < k; ++s) pass(sorted_[s]);
    pass(sorted_[k]);  // apart, since what it pushes out is not needed
  }

  NEARKIN_INLINE const int32_t* slot(size_t s) const {
    return reinterpret_cast<const int32_t*>(sorted_[s]);
  }

  // A key that is negative is out of order, but is within every limit.
  NEARKIN_INLINE float square_in(int32_t key) const { return bits_as<float>(key & ~place_bits_); }

  // No row within this radius of the unscaled space has a larger key.
  template <class V>
  NEARKIN_INLINE V limit(V radius) const {
    constexpr double kUnderflow = 0x1p-50;  // above the root of any products that underflow
    const V scaled = radius * frame_.scale * double{kFloatUp} + kUnderflow;
    return scaled * scaled;
  }

  // Delivers the plain Euclidean answers that are in order and proven, and returns their lanes.
  NEARKIN_APART unsigned finish_together(const size_t* numbers, size_t count) {
    RowId nearest[kMostPacketK][kQueries];
    double distances[kMostPacketK][kQueries];
    unsigned whole = 0;
    const auto measure = [&]<class T, class Q>(const T* values, const Q* asked, size_t first) {
      const Q* queries[kDoubleLanes];
      for (size_t i = 0; i < kDoubleLanes; ++i) queries[i] = asked + numbers[first + i] * columns_;
      Doubles last = splat(-1.0), others;
      Longs is_whole = ~Longs{};
      for (size_t s = 0; s < k_; ++s) {
        const T* rows[kDoubleLanes];
        for (size_t i = 0; i < kDoubleLanes; ++i) {
          const RowId row = nearest[s][first + i] = rows_[slot(s)[first + i] & place_bits_];
          rows[i] = values + row * columns_;
        }
        const Doubles sums = sums_in_lanes<Form::euclidean>(rows, queries, columns_);
        const Doubles roots = square_root(sums);
        is_whole &= (sums >= data_.metric.smallest_sum) & (last < roots);
        store(distances[s] + first, last = roots);
      }
      for (size_t i = 0; i < kDoubleLanes; ++i) others[i] = square_in(slot(k_)[first + i]);
      whole |= double_lane_bits(is_whole & (limit(last) < others)) << first;
    };
    with_kernel_type(data_.rows, [&](auto* values) {
      with_kernel_type(task_.queries, [&](auto* asked) {
        for (size_t first = 0; first < count; first += kDoubleLanes) measure(values, asked, first);
      });
    });
    whole &= ~0u >> (32 - count);
    task_.work.verified += k_ * count;
    deliver(task_, {numbers, kQueries, whole, distances[0], nearest[0]});
    return whole;
  }

  NEARKIN_APART void finish_alone(size_t number, size_t lane) {
    Neighbours& found = exact_.found;
    start_query(task_, number, exact_);
    size_t count = lesser(k_, size_);
    for (size_t s = 0; s < count; ++s) listed_[s] = rows_[slot(s)[lane] & place_bits_];
    verify_listed(count);
    const double most = limit(proxy_radius(data_, found.worst.distance));
    if (const int32_t next = slot(k_)[lane]; size_ > k_ && square_in(next) <= most) {
      count = 0;
      for (size_t at = 0; at < size_; ++at) {
        const int32_t key = keys_[at * kQueries + lane];
        listed_[count] = rows_[at];
        count += (key >= next) & (square_in(key) <= most);
      }
      verify_listed(count);
    }
    deliver(found);
  }

  NEARKIN_INLINE void verify_listed(size_t count) {
    task_.work.listed += count;
    if (count > 0) verify(task_, {listed_, 0, count, Listing::unfiltered, count}, exact_);
    settle(exact_.found);
  }

  const Frame& frame_;
  Task& task_;
  const Dataset& data_;
  const size_t columns_;
  const size_t k_;    // one more than is asked, if each query's own row is refused
  const float kept_;  // 1 - slack
  const size_t room_;
  size_t size_ = 0;
  int32_t place_bits_ = 1;
  RowId *const rows_, *const listed_;
  float *const table_, *const squares_;
  float* const points_;  // of a packet, one query after another
  float* const panel_;   // the same, one column after another
  int32_t* const keys_;  // rows x kQueries
  Exact exact_;
  WideInts sorted_[kMostPacketK + 1][kVectors];
};

}  // namespace
}  // namespace nearkin
