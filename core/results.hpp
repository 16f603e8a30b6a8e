// Where finished queries go: straight into the caller's arrays, or into pieces that are put
// together once all are known.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "arena.hpp"
#include "kernels.hpp"
#include "threads.hpp"

namespace nearkin {

// Neighbours of one query, from one task.
struct Piece {
  size_t query;
  Neighbour* items;
  size_t size;
};

// The results of a whole call.
class Output {
 public:
  // `sizes` takes a count's answers, or the offsets of a radius search (one more than queries).
  // `most_bytes` limits all the memory that the call takes for itself.
  Output(size_t k, double* distances, int64_t* rows, int64_t* sizes, int64_t most_bytes)
      : budget_(most_bytes), k_(k), distances_(distances), rows_(rows), sizes_(sizes) {}

  Budget& budget() { return budget_; }

  // Says that several tasks answer each query, each for some of the rows.
  void split() { split_ = true; }

  // Joins each query's pieces, and for a radius search fills in the offsets.
  void join(Goal goal, size_t queries);

  // After join, for a radius search: sorts each query's neighbours and writes them out.
  void write_ragged(double* distances, int64_t* rows, bool by_rank, Team& team);

 private:
  friend class Results;

  Budget budget_;
  const size_t k_;
  double* const distances_;
  int64_t* const rows_;
  int64_t* const sizes_;
  bool split_ = false;
  std::mutex lock_;
  std::vector<Piece> pieces_;
  std::vector<std::unique_ptr<Arena>> arenas_;
};

// One task's share of an Output.
class Results {
 public:
  explicit Results(Output& output) : output_(output) {}

  void add(size_t query, const Collector& collector);
  void expect(size_t query) const;
  void hand_over();

 private:
  Output& output_;
  std::vector<Piece> pieces_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace nearkin
