// The table of hot loops. simd/kernels.cpp fills it in once for each instruction set.
#pragma once

#include "codes.hpp"
#include "collector.hpp"
#include "tree.hpp"

namespace nearkin {

class Results;
struct DistanceKernels;

// What a search did, for the planner: counts, which unlike a clock are the same on every run.
struct Work {
  size_t nodes;
  size_t screened;  // rows measured in the stand-in space
  size_t listed;    // rows that passed that test
  size_t refined;   // rows given the projected screen's second look
  size_t verified;  // rows given the canonical distance
};

struct Job {
  const Dataset* data;
  Matrix queries;
  Goal goal;
  size_t k;
  const double* radii;     // one a query
  const uint8_t* allowed;  // one a row, or null for all
  size_t most_verified;    // a task of a trial run gives up past this
  Results* results;
  Team* team;
};

// One thread's share of a job: some queries against the held rows in [begin, end).
struct Task {
  const size_t* queries;
  size_t query_count;
  size_t most_in_flight;  // a tree takes this many at a time, and a scan all
  size_t begin;
  size_t end;
  Arena* arena;
  Work work;
};

// Takes a finished collector, which is sorted if the goal is the nearest k.
void deliver(Results& results, size_t query, const Collector& collector);

// Says that the query's results are about to be written.
void expect(Results& results, size_t query);

// A matrix that may be read down its columns as well as along its rows.
struct Strided {
  const float* values;
  size_t row_step;
  size_t column_step;
};

struct Kernels {
  const char* name;
  const DistanceKernels* distances;
  void (*normalise)(double* point, size_t columns);
  // Writes the stand-in coordinates of a row. `scratch` has room for a row of doubles.
  void (*embed)(const Dataset&, const Frame&, const Matrix&, size_t row, double* scratch,
                float* coordinates);
  // The largest stand-in distance from the centre to any of a tree builder's records.
  double (*farthest)(const Space&, const float* records, size_t count, size_t columns,
                     const double* centre);
  // (rows x inner) times (inner x columns), where columns is a multiple of kPanelUnit.
  void (*multiply)(Strided left, const float* right, size_t rows, size_t inner, size_t columns,
                   float* product);
  // Fills in the codes of the held rows in [begin, end), where begin is a multiple of kPanelUnit.
  void (*encode)(const Dataset&, const Codes&, size_t begin, size_t end, Arena&);
  void (*search_directly)(const Job&, Task&);
  void (*search_tree)(const Job&, const Tree&, Task&);
  void (*search_codes)(const Job&, const Codes&, Task&);
};

}  // namespace nearkin
