// The screen for any metric: powered sums in float32. It stores nothing; each block of rows is
// converted when the scan reaches it, and the whole batch of queries shares that cost.
#pragma once

#include "simd/metric/norms.hpp"
#include "simd/scan/scan.hpp"

namespace nearkin {
namespace {

template <class Arithmetic>
class FloatScreen {
 public:
  using Query = Search<PoweredSum<Arithmetic>, false>;
  using Tile = float*;  // columns x kQueries
  static constexpr size_t kQueries = 4, kVectors = 2;

  FloatScreen(const Frame& frame, Task& task, Arithmetic powers)
      : frame_(frame),
        task_(task),
        powers_(powers),
        columns_(task.queries.columns),
        block_(lesser(block_rows(columns_ * sizeof(float)),
                      round_up(task.end - task.begin, kPanelUnit))),
        converted_(round_up(1 + 256 / columns_, kLanes)),
        panels_(take_coordinates(*task.arena, block_ * columns_)),
        points_(take_coordinates(*task.arena, converted_ * columns_ + kLanes)),
        scratch_(take<double>(*task.arena, columns_)) {}

  size_t block() const { return block_; }
  Tile make_tile() const { return take_coordinates(*task_.arena, columns_ * kQueries); }

  void allocate(Query& query) const {
    query.allocate(task_, 64);
    query.reduced = make_powered_sum(*task_.data, powers_);
  }

  void pack(Tile tile, const size_t* numbers, Query* queries, size_t count) const {
    for (size_t q = 0; q < count; ++q) {
      embed(*task_.data, frame_, task_.queries, numbers[q], scratch_, points_);
      queries[q].reduced.prepare(frame_, points_, columns_, 0);
      for (size_t c = 0; c < columns_; ++c) tile[c * kQueries + q] = points_[c];
    }
  }

  void open(size_t begin, size_t end) const {
    const Dataset& data = *task_.data;
    const auto row_at = [&](size_t at) { return held_row(data, lesser(at, data.distinct - 1)); };
    for (size_t first = begin; first < end; first += converted_) {
      const size_t count = lesser(converted_, end - first);
      if (!data.first_copies)
        embed_rows(data, frame_, data.rows, first, count, columns_, scratch_, points_);
      for (size_t r = 0; data.first_copies && r < count; ++r) {
        fetch_row(data.rows, row_at(first + r + kLanes));
        embed(data, frame_, data.rows, row_at(first + r), scratch_, points_ + r * columns_);
      }
      for (size_t r = 0; r < count; r += kLanes) {
        const size_t i = first - begin + r;
        turn_points(points_ + r * columns_, columns_,
                    panels_ + i / kPanelRows * kPanelRows * columns_ + i % kPanelRows, kPanelRows);
      }
    }
  }

  NEARKIN_APART void sweep(Tile tile, const float* limits, size_t begin, size_t end,
                           Hit<kVectors>** hits) const {
    const Arithmetic powers = powers_;
    const float* rows = panels_;
    for (size_t at = begin; at < end; at += kPanelRows) {
      Floats sums[kQueries][kVectors] = {};
      for (size_t c = 0; c < columns_; ++c, rows += kPanelRows) {
        const Floats first = load<Floats>(rows), second = load<Floats>(rows + kLanes);
        NEARKIN_UNROLL
        for (size_t q = 0; q < kQueries; ++q) {
          const Floats query = splat(tile[c * kQueries + q]);
          sums[q][0] = powers.add(sums[q][0], first - query);
          sums[q][1] = powers.add(sums[q][1], second - query);
        }
      }
      NEARKIN_UNROLL
      for (size_t q = 0; q < kQueries; ++q) {
        for (size_t v = 0; v < kVectors; ++v) hits[q]->values[v] = sums[q][v];
        note(hits[q], at, lane_bits(lesser(sums[q][0], sums[q][1]) <= limits[q]));
      }
    }
  }

  static NEARKIN_INLINE Keys keys(Tile, size_t, Floats sums, size_t) { return {sums, sums}; }

 private:
  static constexpr size_t kPanelRows = kVectors * kLanes;

  const Frame& frame_;
  Task& task_;
  const Arithmetic powers_;
  const size_t columns_;
  const size_t block_;
  const size_t converted_;  // rows at a time
  float* const panels_;
  float* const points_;
  double* const scratch_;
};

}  // namespace
}  // namespace nearkin
