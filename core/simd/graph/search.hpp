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
        most_visits_(lesser(2 * (static_cast<size_t>(effort.width) + task.k) + 32, data_.distinct)),
        walk_(data_, graph, *task.arena),
        exact_(make_exact(task)),
        codes_(take<int8_t>(*task.arena, graph.points.width)),
        best_(take<Visit>(*task.arena, task.k + 1)),
        near_(take<Visit>(*task.arena, most_visits_ + task.k + Walk::kInFlight)),
        rows_(take<RowId>(*task.arena, most_visits_ + task.k + Walk::kInFlight)) {}

  void answer(size_t query) {
    constexpr size_t kFewestEntries = 256, kFetchedBytes = 64 << 10;
    start_query(task_, query, exact_);
    const Scale scale = walk_.encoder.encode(task_.queries, query, codes_);
    const RowId own = vertex_of(own_row(task_.filter, query));
    const bool starts_at_own = own != kNoRow && !effort_.held_out;
    const size_t entries =
        (starts_at_own ? 1 : kFewestEntries) + static_cast<size_t>(effort_.width / 2);
    walk_.start(make_point(codes_, graph_.points.width, scale), entries);
    if (own != kNoRow) walk_.frontier.mark(own);
    found_ = near_count_ = 0;
    kth_ = reach_ = kHuge;
    const auto see = [&](Visit visit) NEARKIN_IN_PLACE {
      if (visit.score <= reach_) keep(visit);
    };
    if (starts_at_own) see(walk_.visit(own));
    walk_.run([&]() NEARKIN_IN_PLACE { return bound(); }, see);
    task_.work.nodes += walk_.visits;

    size_t count = 0;
    for (size_t i = 0; i < near_count_; ++i) {
      rows_[count] = held_row(data_, near_[i].vertex);
      count += near_[i].score <= reach_;
    }
    // Asking for many rows at once keeps more of them on their way from memory.
    const size_t bytes = row_bytes(data_.rows);
    for (size_t i = 0; i < lesser(count, kFetchedBytes / bytes); ++i) {
      fetch_lines(row_address(data_.rows, rows_[i]), bytes / kCodeUnit + 1);
    }
    verify(task_, {rows_, 0, count}, exact_);
    settle(exact_.found);
    deliver(exact_.found);
  }

 private:
  // Or kNoRow for a later copy, and for a row that is held out if a copy stands in for it.
  RowId vertex_of(RowId row) const {
    if (row == kNoRow || !data_.first_copies) return row < data_.distinct ? row : kNoRow;
    const size_t vertex = bin_of(data_.first_copies, data_.distinct, row);
    if (vertex == data_.distinct || data_.first_copies[vertex] != row) return kNoRow;
    return effort_.held_out && data_.copies[row] > 1 ? kNoRow : static_cast<RowId>(vertex);
  }

  // A visit is less likely to find a neighbour the more have been made, and the farther its
  // estimate is beyond the k-th row. So a query whose neighbours stand out stops early: each
  // doubling of the visits lowers the bound by a share of the k-th row's gap.
  NEARKIN_INLINE float bound() const {
    constexpr float kSharePerDoubling = 0.05f;
    // A filter may refuse all the rows near a query. If it refuses very many, the walk gives up.
    constexpr size_t kVisitsPerAllowed = 256;
    const bool is_short = found_ < task_.k;
    if (walk_.visits >= most_visits_ + (is_short ? kVisitsPerAllowed * task_.k : 0)) return -kHuge;
    if (is_short) return kHuge;
    // A float's bits are its logarithm, near enough.
    const int32_t bits =
        bits_as<int32_t>(effort_.width) - bits_as<int32_t>(static_cast<float>(walk_.visits));
    return kth_ + gap_ * (kSharePerDoubling * 0x1p-23f) * static_cast<float>(bits);
  }

  // Ranks a visit once for each copy of its row that the query may have.
  void keep(Visit visit) {
    const size_t k = task_.k;
    size_t copies = 0;
    for (RowId row = held_row(data_, visit.vertex); row != kNoRow && copies < k;
         row = copy_after(data_, row)) {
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
    constexpr float kMargin = 1.5f;  // the error below is 1.7 standard errors
    const Scale query = walk_.query.scale, row = graph_.points.scales[kth.vertex];
    const auto root = [](float square) { return __builtin_sqrtf(square); };
    float gap, error;
    if (is_inner_) {  // The gap is from the score of a row of that length in the query's direction.
      gap = greater(kth.score + 2 * root(query.square) * root(row.square), 0.0f);
      error = query.step * root(row.square) + row.step * root(query.square);
    } else {
      const float noise = query.step * query.step + row.step * row.step;
      gap = greater(kth.score, 0.0f);
      error = root(noise) * root(gap) + noise;
    }
    kth_ = kth.score;
    reach_ = kth_ + kMargin * error;
    gap_ = gap + error;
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
  float kth_, reach_, gap_;
};

void search(const Graph& graph, Effort effort, Task& task) {
  constexpr float kLongWalk = 4096;
  GraphSearch search(graph, effort, task);
  for (size_t q = 0; q < task.count; ++q) {
    search.answer(task.numbers[q]);
    if (effort.width > kLongWalk) check_in(*task.team);
  }
}

}  // namespace
}  // namespace nearkin
