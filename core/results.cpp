#include "results.hpp"

#include <algorithm>
#include <numeric>

namespace nearkin {
namespace {

void write(const Neighbour* items, size_t size, double* distances, int64_t* rows) {
  for (size_t i = 0; i < size; ++i) {
    distances[i] = items[i].distance;
    rows[i] = items[i].row;
  }
}

}  // namespace

void Results::add(size_t query, const Collector& collector) {
  if (collector.goal == Goal::count) {
    const auto count = static_cast<int64_t>(collector.counted + collector.size);
    __atomic_fetch_add(output_.sizes_ + query, count, __ATOMIC_RELAXED);
  } else if (collector.goal == Goal::nearest && !output_.split_) {
    const size_t first = query * output_.k_;
    write(collector.items, collector.size, output_.distances_ + first, output_.rows_ + first);
  } else if (collector.size > 0) {
    if (!arena_) arena_ = std::make_unique<Arena>(&output_.budget_);
    Neighbour* const items = take<Neighbour>(*arena_, collector.size);
    std::copy_n(collector.items, collector.size, items);
    pieces_.push_back({query, items, collector.size});
  }
}

void Results::expect(size_t query) const {
  if (!output_.distances_) return;
  for (const size_t at : {query * output_.k_, (query + 1) * output_.k_ - 1}) {
    __builtin_prefetch(output_.distances_ + at, 1);
    __builtin_prefetch(output_.rows_ + at, 1);
  }
}

void Results::hand_over() {
  if (!arena_) return;
  const std::lock_guard guard(output_.lock_);
  output_.pieces_.insert(output_.pieces_.end(), pieces_.begin(), pieces_.end());
  output_.arenas_.push_back(std::move(arena_));
}

void Output::join(Goal goal, size_t queries) {
  if (split_) {
    std::vector<Piece> joined(queries);
    for (const Piece& piece : pieces_) joined[piece.query].size += piece.size;
    Arena& arena = *arenas_.emplace_back(std::make_unique<Arena>(&budget_));
    for (size_t q = 0; q < queries; ++q) joined[q] = {q, take<Neighbour>(arena, joined[q].size), 0};
    for (const Piece& piece : pieces_) {
      Piece& whole = joined[piece.query];
      std::copy_n(piece.items, piece.size, whole.items + whole.size);
      whole.size += piece.size;
    }
    pieces_ = std::move(joined);
  }
  for (const Piece& piece : pieces_) {
    if (goal == Goal::within) sizes_[piece.query + 1] = static_cast<int64_t>(piece.size);
    if (goal != Goal::nearest) continue;
    sort_by_rank(piece.items, piece.size);
    write(piece.items, std::min(piece.size, k_), distances_ + piece.query * k_,
          rows_ + piece.query * k_);
  }
  if (goal == Goal::within) std::partial_sum(sizes_, sizes_ + queries + 1, sizes_);
}

void Output::write_ragged(double* distances, int64_t* rows, bool by_rank, Team& team) {
  constexpr size_t kItemsPerTask = size_t{1} << 14;
  size_t total = 1;
  for (const Piece& piece : pieces_) total += piece.size;
  const size_t grain = 1 + kItemsPerTask * pieces_.size() / total;
  team.for_each(pieces_.size(), grain, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Piece& piece = pieces_[i];
      (by_rank ? sort_by_rank : sort_by_row)(piece.items, piece.size);
      write(piece.items, piece.size, distances + sizes_[piece.query], rows + sizes_[piece.query]);
    }
  });
}

void deliver(Results& results, size_t query, const Collector& collector) {
  results.add(query, collector);
}

void expect(Results& results, size_t query) { results.expect(query); }

}  // namespace nearkin
