// The layout of the graph that approximate searches walk, and the table of its kernels.
//
// A vertex is a distinct row. Its block holds all that a visit reads, so that one fetch measures
// the vertex and estimates its neighbours:
//
//     its codes, a byte for each column | its edges' signs, a bit for each axis | Edges
#pragma once

#include "metric/space.hpp"
#include "search/request.hpp"

namespace nearkin {

constexpr size_t kDegree = 32;

// Codes come in whole cache lines, and panels in whole register tiles, on every level.
constexpr size_t kCodeUnit = 64, kPanelRows = 64;

// `nearest` takes at most so many rivals, and `prune` so many candidates.
constexpr size_t kMostRivals = 2048, kMostCandidates = 128;

struct Scale {
  float step;    // the length of one unit of the codes
  float square;  // the point's squared norm
};

// Proxy points, rounded to signed bytes.
struct Points {
  int8_t* codes;
  size_t stride;
  size_t width;  // a multiple of kCodeUnit
  Scale* scales;
};

static inline int8_t* codes_of(const Points& points, size_t point) {
  return points.codes + point * points.stride;
}

// Points side by side, in one level's order, so that vector lanes hold points.
struct Panels {
  int32_t* words;
  float *steps, *squares;
  size_t width;
};

// Each factor is the upper half of a float32. simd/graph/edges.hpp derives them.
struct Edges {
  RowId to[kDegree];  // a vertex that lacks neighbours lists itself
  uint16_t bias[kDegree], slope[kDegree], gain[kDegree];
};

struct Graph {
  Frame frame;
  Points points;  // the start of each vertex's block
  size_t axes;    // of the projection, a multiple of kCodeUnit
  Panels basis;
  // Where a search may start: some vertices that spread over the rows, and their projections.
  size_t entry_count;  // a multiple of kPanelRows
  RowId* entries;
  Panels entry_points;
  const RowId* order;  // all the vertices, with near ones together
};

static inline uint32_t* signs_of(const Graph& graph, size_t vertex) {
  return reinterpret_cast<uint32_t*>(codes_of(graph.points, vertex) + graph.points.width);
}

static inline Edges& edges_of(const Graph& graph, size_t vertex) {
  return *reinterpret_cast<Edges*>(signs_of(graph, vertex) + graph.axes * kDegree / 32);
}

struct Vertices {
  const RowId* list;
  size_t count;
};

// A line of vertices for each vertex. A line that is short is filled with its own vertex.
struct Lines {
  RowId* values;
  size_t width;
};

static inline RowId* line_of(const Lines& lines, size_t vertex) {
  return lines.values + vertex * lines.width;
}

struct Effort {
  float width;    // after so many visits, a walk goes only to estimates below the k-th row's
  bool held_out;  // whether to search as if each query's own row had never been in the graph
};

struct GraphKernels {
  // Rounds a point, which is padded with zeros to the width.
  Scale (*quantise)(const float* point, size_t width, int8_t* codes);
  Panels (*pack)(const Points&, Vertices, Arena&);
  // Fills in the vertices' codes, and their projections.
  void (*encode_points)(const Dataset&, const Graph&, const Points& projected, Vertices, Arena&);
  // Fills in the signs and factors of the vertices' edges.
  void (*encode_edges)(const Dataset&, const Graph&, const Points& projected, Vertices, Arena&);
  // Writes, for each vertex, the places among the rivals of its nearest k, in order.
  void (*nearest)(const Points&, Vertices, Vertices rivals, size_t k, uint16_t* places, Arena&);
  // Chooses each vertex's edges from its candidates, the most needed first.
  void (*prune)(const Points&, Vertices, const Lines& candidates, const Lines& chosen, Arena&);
  void (*search)(const Graph&, Effort, Task&);
};

}  // namespace nearkin
