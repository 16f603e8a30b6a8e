// Answering queries by walks: when one stops, and which of its visits are verified.
#pragma once

#include "simd/graph/walk.hpp"

namespace nearkin {
namespace {

class GraphSearch {
 public:
  GraphSearch(const Graph& graph, Effort effort, Task& task)
      : graph_(graph),
        data_(*task.data),
        task_(task),
        effort_(effort),
        is_inner_(data_.metric.form == Form::inner),
        most_visits_(static_cast<size_t>(lesser(2 * effort.width + 2.0 * static_cast<double>(task.k) + 32, static_cast<double>(data_.distinct)))),
        walk_(data_, graph, *task.arena),
        exact_(make_exact(task)),
        codes_(take<int8_t>(*task.arena, graph.points.width)),
        best_(take<Visit>(*task.arena, task.k + 1)),
        near_(take<Visit>(*task.arena, most_visits_ + 8)),
        rows_(take<RowId>(*task.arena, most_visits_ + 8)) {}

  void answer(size_t query) {
    start_query(task_, query, exact_);
    const Scale scale = walk_.encoder.encode(task_.queries, query, codes_);
    walk_.start(make_point(codes_, graph_.points.width, scale),
                static_cast<size_t>(TUNE[7] + TUNE[8] * effort_.width));
    begin_at(own_row(task_.filter, query));
    found_ = near_count_ = 0;
    kth_ = reach_ = kHuge;
    walk_.run([&](float estimate) NEARKIN_IN_PLACE { return is_wanted(estimate); },
              [&](Visit visit) NEARKIN_IN_PLACE { if (visit.score <= reach_) keep(visit); });
    task_.work.nodes += walk_.visits;

    size_t count = 0;
    for (size_t i = 0; i < near_count_; ++i) {
      rows_[count] = held_row(data_, near_[i].vertex);
      count += near_[i].score <= reach_;
    }
    if (count > 0) fetch_row(data_.rows, rows_[0]);
    verify(task_, {rows_, 0, count}, exact_);
    settle(exact_.found);
    deliver(exact_.found);
  }

 private:
  // A row's own vertex is the best start, unless the row is held out and has no copy to stand in.
  void begin_at(RowId row) {
    if (row == kNoRow) return;
    const size_t vertex = data_.first_copies ? bin_of(data_.first_copies, data_.distinct, row) : row;
    if (vertex >= data_.distinct || held_row(data_, vertex) != row) return;
    if (effort_.held_out && data_.copies && data_.copies[row] > 1) return;
    walk_.frontier.mark(static_cast<RowId>(vertex));
    if (!effort_.held_out) walk_.enqueue(static_cast<RowId>(vertex));
  }

  // A visit is less likely to find a neighbour the more have been made, and the farther its
  // estimate is beyond the k-th row. So a query whose neighbours stand out stops early.
  NEARKIN_INLINE bool is_wanted(float estimate) const {
    if (walk_.visits >= most_visits_) return false;
    if (found_ < task_.k) return true;
    float ratio = greater(1 + (estimate - kth_) * per_gap_, 0.0f);
    ratio *= ratio, ratio *= ratio, ratio *= ratio;
    if (TUNE[9] == 16) ratio *= ratio;
    if (TUNE[9] == 0) ratio = 1;
    return static_cast<float>(walk_.visits) * ratio < effort_.width;
  }

  // Ranks a visit once for each copy of its row that the query may have.
  void keep(Visit visit) {
    const size_t k = task_.k;
    size_t copies = 0;
    for (RowId row = held_row(data_, visit.vertex); row != kNoRow && copies < k;
         row = data_.next_copy ? data_.next_copy[row] : kNoRow) {
      copies += allows(exact_.found, row);
    }
    if (copies == 0) return;
    near_[near_count_++] = visit;
    if (visit.score >= kth_) return;
    size_t at = found_;
    for (; at > 0 && best_[at - 1].score > visit.score; --at) {
      best_[lesser(at - 1 + copies, k)] = best_[at - 1];
    }
    for (const size_t end = lesser(at + copies, k); at < end; ++at) best_[at] = visit;
    found_ = lesser(found_ + copies, k);
    if (found_ == k) set_kth(best_[k - 1]);
  }

  // Rounding a column moves it by up to half a step, so its variance is a twelfth of a squared one.
  // Visits are verified while they are within a few standard errors of the k-th.
  void set_kth(Visit kth) {
    const Scale query = walk_.query.scale, row = graph_.points.scales[kth.vertex];
    const float query_noise = query.step * query.step, row_noise = row.step * row.step;
    const float lengths = __builtin_sqrtf(query.square) * __builtin_sqrtf(row.square);
    // The inner product's gap is from the score of a row of that length in the query's direction.
    const float gap = greater(is_inner_ ? 2 * lengths + kth.score : kth.score, 0.0f);
    const float error =
        is_inner_ ? query.step * __builtin_sqrtf(row.square) + row.step * __builtin_sqrtf(query.square)
                  : __builtin_sqrtf(query_noise + row_noise) * __builtin_sqrtf(gap) + query_noise + row_noise;
    kth_ = kth.score;
    reach_ = kth_ + TUNE[10] * error;
    per_gap_ = 1 / (gap + error + kTiny);
  }

  const Graph& graph_;
  const Dataset& data_;
  Task& task_;
  const Effort effort_;
  const bool is_inner_;
  const size_t most_visits_;
  Walk walk_;
  Exact exact_;
  int8_t* const codes_;
  Visit *const best_, *const near_;  // the first k in order, and all that were within reach
  RowId* const rows_;
  size_t found_, near_count_;
  float kth_, reach_, per_gap_;
};

void search(const Graph& graph, Effort effort, Task& task) {
  GraphSearch search(graph, effort, task);
  for (size_t q = 0; q < task.count; ++q) search.answer(task.numbers[q]);
}

}  // namespace
}  // namespace nearkin
