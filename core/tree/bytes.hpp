// A KD-tree's boxes and leaves as bytes on a grid. They are made for one large batch of queries,
// and not kept.
#pragma once

#include "metric/grid.hpp"
#include "tree/tree.hpp"

namespace nearkin {

constexpr size_t kMostByteTreeK = 64;

// A link names a child. A node's is its number. A leaf's is negative: it has its first panel's
// number, and in the two lowest bits how many more it has.
using Link = int32_t;
constexpr Link kNoChild = 0, kOffGrid = 1, kRootLink = 2;  // kOffGrid is a child without bytes
constexpr size_t kMostLeafPanels = 4;

struct PanelRows {
  const RowId* rows;
  size_t count;
};

// A node holds a link for each child, and then for each four columns the children's lowest codes
// and their highest, a word to a child. Those codes are raised by 128. Panel 0 is empty.
struct ByteTree {
  Grid grid;
  size_t node_count, panel_count;
  const Node** sources;  // while it is being made
  uint8_t* nodes;
  uint8_t* panels;
  PanelRows* rows;
};

static inline size_t quads_of(const Grid& grid) { return (grid.pairs + 1) / 2; }

static inline size_t node_bytes(const Grid& grid) {
  return (1 + 2 * quads_of(grid)) * kFanOut * sizeof(Link);
}

static inline bool is_leaf(Link link) { return link < 0; }
template <class Unsigned>  // or a vector of them
static inline Unsigned first_panel(Unsigned link) {
  return link << 1 >> 3;
}
static inline size_t panels_of(Link link) { return 1 + static_cast<size_t>(link & 3); }

}  // namespace nearkin
