// What a call asks, one thread's share of it, and the neighbours found so far for one query.
//
// An engine knows only the bounds and filters of a request, and what it may leave out. What becomes
// of the neighbours that it finds is up to the request's collector.
#pragma once

#include "search/filter.hpp"
#include "support/matrix.hpp"
#include "support/rounding.hpp"
#include "support/services.hpp"

namespace nearkin {

class Collector;
struct Dataset;
struct NodeSummary;

// A number of rows, or their weight in fixed point. Sums of these are the same in any order.
using Total = __int128;

// For a collector that wants only the total of the rows in each range of distances.
struct Bins {
  const double* edges;   // each bin's largest distance, ascending; null for one, up to the radius
  size_t count;          // 0 if the collector wants the neighbours themselves
  const Total* weights;  // one per row, or null for 1
  bool pooled;           // whether only the sum over all queries is wanted
};

// What a collector needs of the rows within a radius. An engine may always give it all of them,
// with their distances.
struct Needs {
  bool distances = true;
  bool earlier_rows = true;  // than the query's own row
  Bins bins = {};
};

struct Request {
  Matrix queries;       // only their number is set if they are sparse, or are lists
  size_t k;             // the bound falls to the k-th nearest row; with 0 it stays as it is
  const double* radii;  // the bound that each query starts with, or null for infinity
  Filter filter;
  size_t batch;          // the queries, or those that a trial stands for
  size_t most_verified;  // a task of a trial gives up past this
  int64_t most_bytes;    // of memory, for the whole call
  Collector* collector;
  Needs needs;
};

// What a search did, for the planner: counts, which unlike a clock are the same on every run.
struct Work {
  size_t nodes;
  size_t screened;  // rows measured in the proxy space
  size_t listed;    // rows that passed that test
  size_t refined;   // rows given the projected screen's second look
  size_t verified;  // rows given the canonical distance
  size_t sorted;    // queries put in a tree's order
  size_t batched;   // of the screened rows, those measured in a tree's bytes or a scan's packets
};

// Some of the queries against the rows in [begin, end), which are one part of all.
struct Task : Request {
  const size_t* numbers;  // of the queries
  size_t count;
  size_t part, begin, end;
  Team* team;
  Arena* arena;         // lasts for the task
  Arena* kept;          // lasts for the call
  const Dataset* data;  // set by an Engine, for its kernels
  // If the queries are a tree's own rows and bins are pooled: where each lies in the tree.
  const RowId* positions;
  const NodeSummary* summary;  // of a tree's root, or null
  Work work;
};

struct Neighbour {
  double distance;
  RowId row;
};

// A buffer that is never full: its collector makes room.
struct Neighbours {
  Neighbour worst;  // nothing that ranks after this is wanted
  Neighbour* items;
  size_t size;
  size_t capacity;
  size_t query;
  const Task* task;
};

// The nearest k of a few queries, side by side: the i-th's s-th is at s * count + i.
struct NearestLines {
  const size_t* queries;
  size_t count;
  unsigned whole;  // a bit for each line that is to be taken
  const double* distances;
  const RowId* rows;
};

// These call the collector's methods of the same names.
void make_room(Neighbours& found);
void deliver(Neighbours& found);
void deliver(const Task& task, const NearestLines& lines);
void expect(const Task& task, const size_t* queries, size_t count = 1);
void add_totals(const Task& task, size_t query, const Total* totals);

// For engines that verify as they go: a buffer for each of the task's queries, and their delivery.
Neighbours* start_all(const Task& task);
void deliver_all(const Task& task, Neighbours* found);

void sort_by_rank(Neighbour* items, size_t size);
void sort_by_row(Neighbour* items, size_t size);
void write_rows_in_order(Neighbour* items, size_t size, RowId* rows);  // which are distinct

// The first bin that reaches this distance, or `count` if none does.
template <class T>
static inline size_t bin_of(const T* edges, size_t count, T distance) {
  size_t first = 0;
  for (; count > 1; count -= count / 2) {
    first += edges[first + count / 2 - 1] < distance ? count / 2 : 0;
  }
  return first + (count == 1 && edges[first] < distance);
}

// The one order.
static inline bool ranks_before(const Neighbour& a, const Neighbour& b) {
  return a.distance < b.distance || (a.distance == b.distance && a.row < b.row);
}

static inline bool allows(const Neighbours& found, size_t row) {
  return allows(found.task->filter, found.query, row);
}

static inline Neighbours make_neighbours(const Task& task, size_t capacity) {
  return {{}, take<Neighbour>(*task.arena, capacity), 0, capacity, 0, &task};
}

static inline void start(Neighbours& found, size_t query) {
  found.worst = {found.task->radii ? found.task->radii[query] : kInfinity, kNoRow};
  found.size = 0;
  found.query = query;
}

// Returns whether the neighbour was wanted.
static inline bool offer(Neighbours& found, Neighbour neighbour) {
  if (ranks_before(found.worst, neighbour)) return false;
  found.items[found.size++] = neighbour;
  if (found.size == found.capacity) make_room(found);
  return true;
}

// The same, for a row that the filter has yet to be asked about.
static inline void offer_if_allowed(Neighbours& found, Neighbour neighbour) {
  if (!ranks_before(found.worst, neighbour) && allows(found, neighbour.row))
    offer(found, neighbour);
}

// Only for rows that come in order, at no negative distance: nothing can displace k rows at 0.
static inline bool is_closed(const Neighbours& found) {
  return found.worst.distance == 0 && found.worst.row != kNoRow;
}

}  // namespace nearkin
