// The layout of the scan's integer codes.
//
// Rows are grouped in panels, one or more to a register tile. A panel holds the first word of
// each of its rows, then the second, and so on. A word is four bytes for L2 and eight for L1.
#pragma once

#include "search/request.hpp"
#include "tree/tree.hpp"

namespace nearkin {

enum class Screen {
  floats,     // any norm; nothing is stored, and rows are converted as the scan reaches them
  bytes,      // L2, L1 or the inner product
  shorts,     // L2 or the inner product, for neighbours too close for bytes to tell apart
  projected,  // L2, on bytes of the leading principal components and then of all columns
  products,  // unweighted L2 or the inner product; nothing is stored, and rows are read as they lie
};

// The rows of Screen::products fill a vector at every level.
constexpr size_t kFewestProductColumns = 8;

// Beyond this, a sum of products of codes could overflow.
constexpr size_t kMostCodedColumns = 65536;

constexpr size_t kMostPacketRows = 4096, kMostPacketValues = size_t{1} << 18;
constexpr size_t kFewestPacketQueries = 32;

// Whether Screen::floats takes the request's queries in packets.
static inline bool scans_in_packets(const Request& request, const Dataset& data) {
  const size_t columns = data.rows.columns;
  return request.k > 0 && request.k + (request.filter.own != nullptr) <= kMostPacketK &&
         !has_conditions(request.filter) && data.space.norm == Norm::l2 &&
         request.batch >= kFewestPacketQueries && data.distinct <= kMostPacketRows &&
         data.distinct * columns <= kMostPacketValues && columns <= kMostCodedColumns;
}

// A register tile has at most this many rows, and the last one may read so far past the codes.
constexpr size_t kMostTileRows = 64;

// A point's bytes in all columns stand for `step` times themselves.
struct WholePoint {
  float step;
  float square;    // of what they stand for, rounded down
  float residual;  // bounds its distance from the true point
  RowId held;      // a row's place among the held rows, and so that of its bytes
};

struct Projection {
  static constexpr size_t kWidthUnit = 64;
  size_t components;    // a multiple of kPanelUnit
  const float* basis;   // columns x components
  float error;          // of a computed projection, relative to the point's norm
  float shortest_tail;  // shorter tails count as this long, since a root magnifies errors near 0
  // Every column again, in the held rows' order, for the second look at a row.
  size_t width;  // a multiple of kWidthUnit
  int8_t* codes;
  WholePoint* wholes;
  const float* leading;  // components x kSketchColumns: takes components to the leading axes
  float* sketches;       // while the codes are being made; both are null if there are no clusters
};

// A point's sketch is its place on the leading axes, and last the length of its tail. Sketches are
// no farther apart than their points are.
constexpr size_t kSketchColumns = kPanelUnit;

// How far a computed sketch may be from the true one, given the point's norm and residual. The
// residual covers the projection and the tail, and the rest covers sums of up to 400 components.
static inline float sketch_error(float norm, float residual) {
  return (residual + (norm + residual) * 0x1p-13f) * kFloatUp + kSmallestFloat;
}

// Where sketches tell most rows apart, rows lie in the order of a tree of them. A cluster is a run
// of so many rows.
constexpr size_t kClusterRows = 128, kGroupClusters = 8,
                 kClusterGroupRows = kClusterRows * kGroupClusters;

// The boxes and the means of some clusters' sketches, side by side.
struct ClusterGroup {
  float low[kSketchColumns][kGroupClusters], high[kSketchColumns][kGroupClusters];
  float centre[kSketchColumns][kGroupClusters];
  float slack[kGroupClusters];  // the largest error of a sketch
};

struct Clusters {
  Tree tree;
  const ClusterGroup* groups;  // null if the rows are in their own order
};

// Columns so much larger than the others that they would coarsen every row's step. The L2 bytes
// leave them out, and hold them in float32.
struct Dominant {
  static constexpr size_t kMost = 16;
  size_t count;
  size_t columns[kMost];
  float* values;  // for each kPanelUnit rows, one column after another
};

// The first dominant value of the row at this position. The next is kPanelUnit further on.
static inline float* dominant_values(const Dominant& dominant, size_t at) {
  return dominant.values + (at - at % kPanelUnit) * dominant.count + at % kPanelUnit;
}

struct Codes {
  Screen screen;
  Frame frame;
  size_t words;  // per row
  uint8_t* panels;
  // One value per row:
  float* residual;  // its distance from the point that its codes stand for
  float* step;      // L2: the length of one unit of its codes
  float* bias;      // L2: that point's squared norm, rounded down, less the squared residual
  // L1: how far it lies outside the box. Projected: the norm of its tail. The inner product:
  // infinity if it was clamped, and otherwise 0.
  float* rest;
  Projection projection;
  Clusters clusters;
  Dominant dominant;
  float most_rest;  // L1: above any row's, and above 255
  // L2, over all rows:
  float most_residual_steps;
  float most_norm_steps;
  float usual_square;
};

}  // namespace nearkin
