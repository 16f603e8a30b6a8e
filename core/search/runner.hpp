// The one runner: it cuts a request into tasks, shares them out among threads and collects.
#pragma once

#include "search/request.hpp"
#include "support/threads.hpp"

namespace nearkin {

// The parts of the rows that a task can take. Aligned ones start on a whole unit.
enum class Parts { none, aligned, any };

// How an engine may have a request cut up.
struct Division {
  size_t rows;
  size_t fewest, most;  // queries in a task
  Parts parts = Parts::any;
  const size_t* order = nullptr;  // in which to take the queries
  size_t unit = kPanelUnit;       // of rows, on which parts start
};

// A scan shares each block of rows among this many queries, and other engines share nothing.
constexpr size_t kQueriesPerScan = 240, kQueriesPerTask = 16;

// How many queries, up to `most`, can be searched at once without their state taking much memory.
size_t most_in_flight(const Request& request, size_t most);

// Where the rows and the queries both come in the order of their `same` labels, an engine that
// takes any part of the rows is given only those that have the labels of a task's queries.
Work run(const Request&, Division, Team&, const std::function<void(Task&)>& search);

}  // namespace nearkin
