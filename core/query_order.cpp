#include "query_order.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

namespace nearkin {
namespace {

constexpr size_t kMostBuckets = size_t{1} << 14;

// Follows the splits down to a child of at most `enough` rows, and returns how many rows lie before
// it. embed(frame) gives the query's coordinates.
template <class Embed>
size_t position_in(const Subtree& top, size_t enough, Embed embed) {
  const float* coordinates = embed(top.frame);
  size_t position = 0;
  for (const Node* node = top.root;;) {
    size_t place = 0;
    while (place < kFanOut - 1) {
      place = 2 * place + 1 + (coordinates[node->axis[place]] >= node->pivot[place]);
    }
    const auto slot = static_cast<uint32_t>(place - (kFanOut - 1));
    uint32_t before = 0;
    for (uint32_t s = 0; s < kFanOut; ++s) before += node->size[s] & -uint32_t{s < slot};
    position += before;
    if (node->size[slot] <= enough || node->kind[slot] == Child::leaf) return position;
    if (node->kind[slot] == Child::node) {
      node = static_cast<const Node*>(node->child[slot]);
    } else {
      const auto& subtree = *static_cast<const Subtree*>(node->child[slot]);
      coordinates = embed(subtree.frame);
      node = subtree.root;
    }
  }
}

}  // namespace

// A counting sort, in which each thread counts and then places a stretch of its own.
void order_queries(const Dataset& data, const Kernels& kernels, const Tree& tree,
                   const Matrix& queries, size_t* order, Team& team) {
  const size_t wanted = std::clamp<size_t>(queries.rows, 1, kMostBuckets);
  const auto shift = std::bit_width(data.distinct / wanted);
  const size_t buckets = (data.distinct >> shift) + 1;
  const size_t stretch = std::max<size_t>(4096, (queries.rows + team.size() - 1) / team.size());
  const size_t stretches = (queries.rows + stretch - 1) / stretch;
  std::vector<size_t> starts(stretches * buckets);
  Arena arena;
  uint16_t* const keys = take<uint16_t>(arena, queries.rows);

  team.for_each(queries.rows, stretch, [&](size_t begin, size_t end) {
    std::vector<double> scratch(queries.columns);
    std::vector<float> coordinates(queries.columns);
    size_t* const counts = &starts[begin / stretch * buckets];
    for (size_t q = begin; q < end; ++q) {
      if (q % 4096 == 0) team.check_in();
      const auto embed = [&](const Frame& frame) {
        kernels.embed(data, frame, queries, q, scratch.data(), coordinates.data());
        return coordinates.data();
      };
      keys[q] = static_cast<uint16_t>(position_in(tree.top, size_t{2} << shift, embed) >> shift);
      ++counts[keys[q]];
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
}

}  // namespace nearkin
