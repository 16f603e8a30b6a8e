// The screen for any metric: powered sums in float32. It stores nothing; each block of rows is
// converted when the scan reaches it, and the whole batch of queries shares that cost.
#pragma once

#include "norms.hpp"
#include "scan.hpp"

namespace nearkin {
namespace {

template <class Arithmetic>
class FloatScreen {
 public:
  using Query = Search<SumGauge<Arithmetic>, false>;
  using Tile = float*;  // columns x kQueries
  static constexpr size_t kQueries = 4;

  FloatScreen(const Job& job, const Frame& frame, Task& task, Arithmetic powers)
      : job_(job),
        frame_(frame),
        task_(task),
        powers_(powers),
        columns_(job.queries.columns),
        block_(lesser(block_rows(columns_ * sizeof(float)),
                      round_up(task.end - task.begin, kPanelUnit))),
        panels_(take_coordinates(*task.arena, block_ * columns_)),
        point_(take<float>(*task.arena, columns_)),
        scratch_(take<double>(*task.arena, columns_)) {}

  size_t block() const { return block_; }
  Tile make_tile() const { return take_coordinates(*task_.arena, columns_ * kQueries); }

  void allocate(Query& query) const {
    query.allocate(job_, task_, 64);
    query.gauge = make_gauge(*job_.data, powers_);
  }

  void seat(Tile tile, size_t slot, size_t number, Query& query) const {
    embed(*job_.data, frame_, job_.queries, number, scratch_, point_);
    query.gauge.aim(frame_, point_, 0);
    for (size_t c = 0; c < columns_; ++c) tile[c * kQueries + slot] = point_[c];
  }

  void open(size_t begin, size_t end) const {
    const Dataset& data = *job_.data;
    for (size_t i = 0; i < end - begin; ++i) {
      embed(data, frame_, data.rows, held_row(data, begin + i), scratch_, point_);
      float* const slot = panels_ + i / kPanelRows * kPanelRows * columns_ + i % kPanelRows;
      for (size_t c = 0; c < columns_; ++c) slot[c * kPanelRows] = point_[c];
    }
  }

  NEARKIN_APART void sweep(Tile tile, Query* queries, size_t count, size_t begin,
                           size_t end) const {
    float limits[kQueries];
    for (size_t q = 0; q < kQueries; ++q) limits[q] = q < count ? queries[q].limit : -1;
    const float* rows = panels_;
    for (size_t at = begin; at < end; at += kPanelRows) {
      Floats sums[kQueries][2] = {};
      for (size_t c = 0; c < columns_; ++c, rows += kPanelRows) {
        const Floats first = load<Floats>(rows), second = load<Floats>(rows + kLanes);
        NEARKIN_UNROLL
        for (size_t q = 0; q < kQueries; ++q) {
          const Floats query = splat(tile[c * kQueries + q]);
          sums[q][0] = powers_.add(sums[q][0], first - query);
          sums[q][1] = powers_.add(sums[q][1], second - query);
        }
      }
      NEARKIN_UNROLL
      for (size_t q = 0; q < kQueries; ++q) {
        if (lane_bits(lesser(sums[q][0], sums[q][1]) <= limits[q]) == 0) continue;
        limits[q] = list(queries[q], sums[q][0], sums[q][1], at, end);
      }
    }
  }

 private:
  static constexpr size_t kPanelRows = 2 * kLanes;

  NEARKIN_APART float list(Query& query, Floats first, Floats second, size_t at, size_t end) const {
    const Floats sums[] = {first, second};
    for (size_t v = 0; v < 2 && at < end; ++v, at += kLanes) {
      const unsigned near = lane_bits(sums[v] <= query.limit) & first_lanes(end - at);
      query.list.append(near, sums[v], sums[v], held_rows(*job_.data, at));
    }
    query.update();
    return query.limit;
  }

  const Job& job_;
  const Frame& frame_;
  Task& task_;
  const Arithmetic powers_;
  const size_t columns_;
  const size_t block_;
  float* const panels_;
  float* const point_;
  double* const scratch_;
};

}  // namespace
}  // namespace nearkin
