// The layout of a tree. The KD-tree and the ball tree are two kinds of bound on it.
//
// Three levels of binary splits make one node of up to eight children, whose bounds a query tests
// side by side. Slots 0-3 lie below split 0 and slots 4-7 above it; splits 1 and 2 halve those, and
// splits 3 to 6 halve them again. A part that is not split takes the first slot of its range.
#pragma once

#include "metric/space.hpp"

namespace nearkin {

constexpr size_t kFanOut = 8;

// Up to this many columns, leaves hold float32. Wider ones hold int16, to bound the memory.
constexpr size_t kMostFloatColumns = 12;
constexpr float kLargestShort = 32767;
constexpr float kWholeRounding = 0.501f;  // of a coordinate in such a leaf

// Kernels read whole vectors, and so up to this many bytes past the end of a leaf.
constexpr size_t kLeafOverrun = 64;

// The most columns and neighbours for which queries are searched in packets. With more columns,
// even close queries want different leaves.
constexpr size_t kMostPacketColumns = 4, kMostPacketK = 32;

enum class Bound { box, ball };

enum class Child : uint8_t {
  // `size` values of column 0, then of column 1, ..., then (aligned to 4 bytes) `size` row ids.
  leaf,
  node,
  // Rows too close together for the present frame to tell apart, with a frame of their own.
  subtree,
};

struct alignas(64) Node {
  uint32_t size[kFanOut];  // rows under each child; 0 for an empty slot
  const void* child[kFanOut];
  Child kind[kFanOut];
  uint32_t axis[kFanOut - 1];  // the splits, by which queries are sorted
  float pivot[kFanOut - 1];
  uint32_t before[kFanOut];  // rows under the earlier slots
  // The bounds follow the struct, in groups of one float per child. Boxes: for each column the
  // lowest values, then the highest. Balls: for each column the centres, and last the radii.
};

struct Subtree {
  Frame frame;
  const Node* root;
  const float* largest;  // no row's coordinate is of greater magnitude, for each column
  bool keeps_distances;  // so that proxy distances bound true ones from above as well
};

struct Tree {
  Bound bound;
  Subtree top;
};

static inline const float* node_bounds(const Node& node) {
  return reinterpret_cast<const float*>(&node + 1);
}

static inline size_t leaf_ids_offset(size_t size, size_t columns, size_t coordinate_bytes) {
  return round_up(size * columns * coordinate_bytes, sizeof(RowId));
}

static inline const RowId* leaf_rows(const Node& node, size_t slot, size_t columns) {
  const size_t offset =
      leaf_ids_offset(node.size[slot], columns, columns > kMostFloatColumns ? 2 : 4);
  return reinterpret_cast<const RowId*>(static_cast<const char*>(node.child[slot]) + offset);
}

// The node of a child that is no leaf, in whichever frame.
static inline const Node& inner_node(const Node& node, size_t slot) {
  if (node.kind[slot] == Child::node) return *static_cast<const Node*>(node.child[slot]);
  return *static_cast<const Subtree*>(node.child[slot])->root;
}

}  // namespace nearkin
