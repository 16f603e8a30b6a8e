// Candidates come from overlapping partitions, as in PiPNN. Each member of a group joins the groups
// of its few nearest leaders, until a group is a leaf: small enough to compare all of its pairs.
//
// A member has a stretch of its line in each group, and shares it out among those that it joins. So
// no two groups write to the same place. The rest of a line is for vertices that list it.
#include "graph/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "support/arena.hpp"

namespace nearkin {
namespace {

// A member joins so many groups, and so many within each of those. Further down it joins one. With
// few rows, half the leaves give nearly as good a graph.
constexpr size_t kFirstFanouts[] = {4, 8}, kSecondFanout = 3, kFewRows = 200'000;
constexpr size_t kUsualLeaf = 400, kLargestLeaf = 1024, kMostLeaders = 1024;
// The places of a line that the leaves fill: a few whole stretches of the shortest length.
constexpr size_t kShortestStretch = 3;
constexpr size_t kListed = kFirstFanouts[1] * kSecondFanout * kShortestStretch;
static_assert(kListed < kMostCandidates && kLargestLeaf <= kMostRivals);

struct Group {
  std::vector<RowId> members;
  std::vector<uint8_t> stretches;  // where each member's begins
};

struct Partitioner {
  const Points& points;
  const GraphKernels& kernels;
  const Lines& lines;
  const std::function<void(size_t)>& fill;  // told how many more places of the lines are settled
  Team& team;

  // Returns, leaf by leaf, the members whose first stretch is here.
  std::vector<RowId> carve(const Group& group, size_t stretch, size_t depth) const {
    constexpr size_t kMembersPerTask = 8192;
    const size_t size = group.members.size();
    team.check_in();
    if (size <= kLargestLeaf) return compare_all(group, stretch);
    const size_t fanout = depth == 0   ? kFirstFanouts[size > kFewRows]
                          : depth == 1 ? kSecondFanout
                                       : 1;
    size_t count = fanout * size / kUsualLeaf;
    if (depth == 0) count = static_cast<size_t>(std::sqrt(count));  // which leaves two levels
    count = std::clamp(count, 4 * fanout, kMostLeaders);
    std::vector<RowId> leaders = scrambled(size, count, size + depth);
    for (RowId& leader : leaders) leader = group.members[leader];

    std::vector<uint16_t> joined(size * fanout);
    share_out(depth, size, kMembersPerTask, [&](size_t begin, size_t end) {
      Arena arena;
      kernels.nearest(points, {&group.members[begin], end - begin}, {leaders.data(), count}, fanout,
                      &joined[begin * fanout], arena);
    });
    // Points that no leader tells apart are dealt out in turn.
    std::vector<size_t> sizes(count);
    for (const uint16_t leader : joined) ++sizes[leader];
    const bool is_stuck = fanout == 1 && 16 * std::ranges::max(sizes) > 15 * size;
    std::vector<Group> parts(count);
    for (size_t i = 0; i < joined.size(); ++i) {
      Group& part = parts[is_stuck ? i % count : joined[i]];
      part.members.push_back(group.members[i / fanout]);
      part.stretches.push_back(
          static_cast<uint8_t>(group.stretches[i / fanout] + i % fanout * (stretch / fanout)));
    }
    std::vector<std::vector<RowId>> orders(count);
    share_out(depth, count, 1, [&](size_t begin, size_t end) {
      for (size_t p = begin; p < end; ++p) {
        orders[p] = carve(std::exchange(parts[p], {}), stretch / fanout, depth + 1);
      }
    });
    std::vector<RowId> order;
    for (const auto& part : orders) order.insert(order.end(), part.begin(), part.end());
    return order;
  }

  // Threads share the first group and its parts, and each does the whole of a part.
  void share_out(size_t depth, size_t count, size_t grain,
                 const std::function<void(size_t, size_t)>& work) const {
    depth == 0 ? team.for_each(count, grain, work) : work(0, count);
  }

  std::vector<RowId> compare_all(const Group& leaf, size_t stretch) const {
    constexpr size_t kAhead = 8;
    const Vertices all = {leaf.members.data(), leaf.members.size()};
    const auto stretch_of = [&](size_t i) {
      return line_of(lines, all.list[i]) + leaf.stretches[i];
    };
    const size_t k = std::min(stretch + 1, all.count);  // with the member itself
    std::vector<uint16_t> places(all.count * k);
    Arena arena;
    if (k > 0) kernels.nearest(points, all, all, k, places.data(), arena);
    std::vector<RowId> order;
    for (size_t i = 0; i < all.count; ++i) {
      if (i + kAhead < all.count) __builtin_prefetch(stretch_of(i + kAhead), 1);
      for (size_t rank = 0, filled = 0; rank < k && filled < stretch; ++rank) {
        if (places[i * k + rank] != i) stretch_of(i)[filled++] = all.list[places[i * k + rank]];
      }
      if (leaf.stretches[i] == 0) order.push_back(all.list[i]);
    }
    fill(all.count * stretch);
    return order;
  }
};

// Adds to the lines in [begin, end) the vertices that list them, first those that were near in a
// leaf. It reads all the lines, but only the part that no thread writes.
void add_reverse(const Lines& lines, std::span<const RowId> order, size_t begin, size_t end,
                 Team& team) {
  constexpr size_t kAhead = 4, kPerCacheLine = 16, kVerticesPerCheck = 4096;
  std::vector<uint8_t> sizes(end - begin, kListed);
  for (size_t rank = 0; rank < kShortestStretch; ++rank) {
    for (size_t i = 0; i < order.size(); ++i) {
      if (i % kVerticesPerCheck == 0) team.check_in();
      for (size_t at = 0; at < kListed && i + kAhead < order.size(); at += kPerCacheLine) {
        __builtin_prefetch(line_of(lines, order[i + kAhead]) + at);
      }
      const RowId vertex = order[i];
      for (size_t at = rank; at < kListed; at += kShortestStretch) {
        const RowId other = line_of(lines, vertex)[at];
        if (other - begin >= end - begin) continue;
        uint8_t& size = sizes[other - begin];
        if (size == lines.width) continue;
        // A vertex may have met another in several leaves.
        RowId* const next = line_of(lines, other) + size;
        size += next[-1] != vertex;
        *next = vertex;
      }
    }
  }
}

}  // namespace

std::vector<RowId> scrambled(size_t count, size_t wanted, uint64_t seed) {
  std::vector<RowId> all(count);
  std::iota(all.begin(), all.end(), 0);
  for (size_t i = 0; i < wanted; ++i) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    std::swap(all[i], all[i + ((seed >> 32) * (count - i) >> 32)]);
  }
  all.resize(wanted);
  return all;
}

std::vector<RowId> find_candidates(const Points& points, size_t count, const GraphKernels& kernels,
                                   const Lines& lines, const std::function<void(double)>& advance,
                                   Team& team) {
  constexpr double kLeavesShare = 0.8;
  Group all = {std::vector<RowId>(count), std::vector<uint8_t>(count)};
  std::iota(all.members.begin(), all.members.end(), 0);
  for (const RowId vertex : all.members) std::fill_n(line_of(lines, vertex), lines.width, vertex);
  const std::function<void(size_t)> fill = [&](size_t places) {
    advance(kLeavesShare * static_cast<double>(places) / static_cast<double>(count * kListed));
  };
  std::vector<RowId> order = Partitioner{points, kernels, lines, fill, team}.carve(all, kListed, 0);
  team.for_each(count, count / team.size() + 1,
                [&](size_t begin, size_t end) { add_reverse(lines, order, begin, end, team); });
  advance(1 - kLeavesShare);
  return order;
}

}  // namespace nearkin
