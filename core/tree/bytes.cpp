#include "tree/bytes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "tree/build.hpp"

namespace nearkin {
namespace {

constexpr size_t kGridSamples = 127, kLeafSamples = 15;

// Rows of one leaf must lie this many times as far apart as rounding is likely to move them.
constexpr double kLeastResolution = 10;

// Under L2 they must lie within this many steps, or the sums of the next leaves would wrap.
constexpr float kMostSteps = 170;

// Writes two rows of the leaf that holds this position, or zeros if it is in a subtree.
void read_two_rows(const Node* node, size_t position, size_t columns, float* pair) {
  size_t slot = 0;
  while (position >= node->before[slot] + node->size[slot]) ++slot;
  position -= node->before[slot];
  const void* const child = node->child[slot];
  if (node->kind[slot] == Child::node) {
    return read_two_rows(static_cast<const Node*>(child), position, columns, pair);
  }
  const size_t size = node->size[slot];
  for (size_t i = 0; node->kind[slot] == Child::leaf && i < 2 * columns; ++i) {
    const size_t at = i % columns * size + (position + i / columns * size / 2) % size;
    pair[i] = columns > kMostFloatColumns ? static_cast<const int16_t*>(child)[at]
                                          : static_cast<const float*>(child)[at];
  }
}

// The median distance between two rows of one leaf.
float leaf_span(const Dataset& data, const Node& root) {
  const size_t columns = data.rows.columns;
  const bool l2 = data.space.norm == Norm::l2;
  float spans[kLeafSamples] = {};
  for (size_t i = 0; i < kLeafSamples; ++i) {
    float pair[2 * kMostGridColumns] = {};
    read_two_rows(&root, (2 * i + 1) * data.distinct / (2 * kLeafSamples), columns, pair);
    for (size_t c = 0; c < columns; ++c) {
      const float gap = std::abs(pair[c] - pair[columns + c]);
      spans[i] += l2 ? gap * gap : gap;
    }
  }
  std::sort(spans, spans + kLeafSamples);
  return l2 ? std::sqrt(spans[kLeafSamples / 2]) : spans[kLeafSamples / 2];
}

// Numbers the nodes and the panels, and lists the nodes' links.
struct Numbering {
  std::vector<const Node*> sources = std::vector<const Node*>(kRootLink);
  std::vector<Link> links = std::vector<Link>(kRootLink * kFanOut);
  size_t panels = 1;

  Link add(const Node& node) {
    const size_t number = sources.size();
    sources.push_back(&node);
    links.resize(links.size() + kFanOut);
    for (size_t slot = 0; slot < kFanOut; ++slot) {
      const size_t count = round_up(node.size[slot], kPanelUnit) / kPanelUnit;
      Link link = count == 0 ? kNoChild : kOffGrid;
      if (count > 0 && node.kind[slot] == Child::node) link = add(inner_node(node, slot));
      if (count > 0 && node.kind[slot] == Child::leaf && count <= kMostLeafPanels) {
        link = INT32_MIN | static_cast<Link>(panels << 2 | (count - 1));
        panels += count;
      }
      links[number * kFanOut + slot] = link;
    }
    return static_cast<Link>(number);
  }
};

}  // namespace

std::optional<ByteTree> make_byte_tree(const Dataset& data, const Kernels& kernels,
                                       const Tree& tree, Arena& arena, Team& team) {
  const size_t columns = data.rows.columns, samples = std::min(kGridSamples, data.distinct);
  const Norm norm = data.space.norm;
  const float span = leaf_span(data, *tree.top.root);
  const std::vector<float> points = embed_sample(data, kernels, tree.top.frame, samples);
  const float least_step = norm == Norm::l2 ? span / kMostSteps : 0;
  const float grain = columns > kMostFloatColumns ? kWholeRounding : 0;
  Grid grid = fit_grid(norm, points.data(), samples, columns, least_step, grain, arena);
  const auto count = static_cast<double>(columns);
  const double rounding = grid.error + (norm == Norm::l2 ? std::sqrt(count / 3) : count / 2);
  if (span * grid.inverse_step < kLeastResolution * rounding) return {};

  Numbering numbering;
  numbering.add(*tree.top.root);
  const size_t nodes = numbering.sources.size(), panels = numbering.panels;
  ByteTree bytes = {grid,
                    nodes,
                    panels,
                    numbering.sources.data(),
                    take<uint8_t>(arena, nodes * node_bytes(grid)),
                    take<uint8_t>(arena, panels * panel_bytes(grid)),
                    take<PanelRows>(arena, panels)};
  std::mutex lock;
  team.for_each(nodes, 1 + 512 / columns, [&](size_t begin, size_t end) {
    for (size_t node = begin; node < end; ++node) {
      std::memcpy(bytes.nodes + node * node_bytes(grid), &numbering.links[node * kFanOut],
                  kFanOut * sizeof(Link));
    }
    const float residual = kernels.encode_tree(bytes, begin, end);
    const std::lock_guard guard(lock);
    grid.residual = std::max(grid.residual, residual);
  });
  // The boxes of rows that have no bytes were rounded too, by up to half a step in each column.
  if (std::ranges::count(numbering.links, kOffGrid))
    grid.residual = rounded_up((norm == Norm::l2 ? std::sqrt(count) : count) / 2);
  bytes.grid = grid;
  bytes.sources = nullptr;
  return bytes;
}

}  // namespace nearkin
