#include "tree/build.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

namespace nearkin {
namespace {

constexpr size_t kMostBuckets = size_t{1} << 14;

// Queries descend a group at a time, so that their cache misses overlap.
constexpr size_t kGroup = 16;

struct Descent {
  const Node* node;  // null once it has ended
  size_t before;     // the rows that lie before the node
};

// Follows one node's splits, and ends at a leaf or a child of at most `enough` rows. Returns the
// subtree that it has entered, if any.
const Subtree* descend(Descent& descent, const float* coordinates, size_t enough) {
  const Node& node = *descent.node;
  size_t place = 0;
  for (size_t width = 1; width < kFanOut; width *= 2) {
    place = 2 * place + 1 + (coordinates[node.axis[place]] >= node.pivot[place]);
  }
  const size_t slot = place - (kFanOut - 1);
  descent.before += node.before[slot];
  const bool ends = (node.size[slot] <= enough) | (node.kind[slot] == Child::leaf);
  descent.node = ends ? nullptr : static_cast<const Node*>(node.child[slot]);
  if (node.kind[slot] != Child::subtree || ends) return nullptr;
  const auto* const subtree = static_cast<const Subtree*>(node.child[slot]);
  descent.node = subtree->root;
  return subtree;
}

// Calls visit(row) for each held row under the node, in the order of the leaves.
template <class Visit>
void for_each_row(const Node& node, size_t columns, Visit& visit) {
  for (size_t slot = 0; slot < kFanOut; ++slot) {
    if (node.size[slot] == 0) continue;
    if (node.kind[slot] != Child::leaf) {
      for_each_row(inner_node(node, slot), columns, visit);
      continue;
    }
    const RowId* const rows = leaf_rows(node, slot, columns);
    std::for_each(rows, rows + node.size[slot], std::ref(visit));
  }
}

}  // namespace

// A counting sort, in which each thread counts and then places a stretch of its own.
const size_t* order_queries(const Dataset& data, const Kernels& kernels, const Tree& tree,
                            const Matrix& queries, size_t most_buckets, Arena& arena, Team& team) {
  const size_t wanted = std::clamp<size_t>(most_buckets, 1, kMostBuckets);
  const auto shift = std::bit_width(data.distinct / wanted);
  const size_t buckets = (data.distinct >> shift) + 1, enough = size_t{2} << shift;
  const size_t stretch = std::max<size_t>(4096, (queries.rows + team.size() - 1) / team.size());
  const size_t stretches = (queries.rows + stretch - 1) / stretch;
  std::vector<size_t> starts(stretches * buckets);
  size_t* const order = take<size_t>(arena, queries.rows);
  Arena keys_arena;
  uint16_t* const keys = take<uint16_t>(keys_arena, queries.rows);

  team.for_each(queries.rows, stretch, [&](size_t begin, size_t end) {
    std::vector<double> scratch(queries.columns);
    std::vector<float> coordinates(kGroup * queries.columns);
    size_t* const counts = &starts[begin / stretch * buckets];
    for (size_t first = begin; first < end; first += kGroup) {
      if ((first - begin) % 4096 == 0) team.check_in();
      const size_t members = std::min(kGroup, end - first);
      const auto point = [&](size_t m) { return &coordinates[m * queries.columns]; };
      const auto enter = [&](size_t m, const Subtree& subtree) {
        kernels.embed(data, subtree.frame, queries, first + m, scratch.data(), point(m));
      };
      Descent descents[kGroup];
      for (size_t m = 0; m < members; ++m) {
        enter(m, tree.top);
        descents[m] = {tree.top.root, 0};
      }
      for (bool any = true; std::exchange(any, false);) {
        for (size_t m = 0; m < members; ++m) {
          if (!descents[m].node) continue;
          if (const Subtree* subtree = descend(descents[m], point(m), enough)) enter(m, *subtree);
          any |= descents[m].node != nullptr;
        }
      }
      for (size_t m = 0; m < members; ++m) {
        ++counts[keys[first + m] = static_cast<uint16_t>(descents[m].before >> shift)];
      }
    }
  });
  for (size_t bucket = 0, total = 0; bucket < buckets; ++bucket) {
    for (size_t s = 0; s < stretches; ++s)
      total += std::exchange(starts[s * buckets + bucket], total);
  }
  team.for_each(queries.rows, stretch, [&](size_t begin, size_t end) {
    size_t* const next = &starts[begin / stretch * buckets];
    for (size_t q = begin; q < end; ++q) order[next[keys[q]]++] = q;
  });
  return order;
}

const size_t* order_own_rows(const Dataset& data, const Tree& tree, RowId* positions,
                             Arena& arena) {
  size_t* const order = take<size_t>(arena, data.rows.rows);
  auto place = [&, next = order, position = RowId{0}](RowId row) mutable {
    for (; row != kNoRow; row = data.next_copy ? data.next_copy[row] : kNoRow) {
      *next++ = row;
      if (positions) positions[row] = position;
    }
    ++position;
  };
  for_each_row(*tree.top.root, data.rows.columns, place);
  return order;
}

}  // namespace nearkin
