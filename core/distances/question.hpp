// Shares a call out among threads as sweeps, and gathers what they found.
#pragma once

#include <functional>

#include "../results.hpp"
#include "sweep.hpp"

namespace nearkin {

struct Question {
  Goal goal;
  size_t k;
  const double* radii;     // one a query
  const uint8_t* allowed;  // one a row, or null for all
};

// How a call may be cut up.
struct Extent {
  size_t queries;
  size_t rows;
  size_t most_queries;  // in one sweep
  bool splits_rows;
};

using Sweeper = std::function<void(const Sweep&)>;

void answer(const Question& question, const Extent& extent, const Sweeper& sweeper, Output& output,
            Team& team);

}  // namespace nearkin
