// First candidates from overlapping partitions, as in PiPNN. Each member of a group joins the
// groups of its few nearest leaders, until a group is small enough to compare all of its pairs.
//
// A member has a stretch of its line in each group, and shares it out among those that it joins. So
// no two groups write to the same place.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "graph/build.hpp"

namespace nearkin {
namespace {

struct Group {
  std::vector<RowId> members;
  std::vector<uint8_t> stretches;  // where each member's begins
};

class Partitioner {
 public:
  Partitioner(const Points& points, const GraphKernels& kernels, const Lines& near, Team& team)
      : points_(points), kernels_(kernels), near_(near), team_(team) {}

  // Returns the members whose first stretch is here, leaf by leaf.
  std::vector<RowId> carve(const Group& group, size_t stretch, size_t depth) const {
    const size_t kLargestLeaf = size_t(TUNE[11]), kUsualLeaf = size_t(TUNE[12]), kMostLeaders = size_t(TUNE[13]);
    const size_t kFanouts[] = {size_t(TUNE[14]), size_t(TUNE[15])};
    const size_t size = group.members.size();
    team_.check_in();
    if (size <= kLargestLeaf) return compare_all(group, stretch);
    const size_t fanout = depth < 2 ? kFanouts[depth] : 1;
    size_t count = fanout * size / kUsualLeaf + 1;
    if (depth == 0) count = size_t(std::sqrt(double(count * kFanouts[1])) * TUNE[16]);
    count = std::clamp(count, 4 * fanout, kMostLeaders);
    std::vector<RowId> leaders = scrambled(size, count, size + depth);
    for (RowId& leader : leaders) leader = group.members[leader];

    std::vector<uint16_t> places(size * fanout);
    share_out(depth, size, 8192, [&](size_t begin, size_t end) {
      Arena arena;
      kernels_.nearest(points_, {&group.members[begin], end - begin}, {leaders.data(), count},
                       fanout, &places[begin * fanout], arena);
    });
    // Points that no leader tells apart are dealt out in turn.
    std::vector<size_t> sizes(count);
    for (const uint16_t place : places) ++sizes[place];
    const bool is_stuck = fanout == 1 && 8 * std::ranges::max(sizes) > 7 * size && depth > 3;
    std::vector<Group> parts(count);
    for (size_t i = 0; i < places.size(); ++i) {
      Group& part = parts[is_stuck ? i % count : places[i]];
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

 private:
  // Threads share the first group and its parts, and each does the whole of a part.
  void share_out(size_t depth, size_t count, size_t grain,
                 const std::function<void(size_t, size_t)>& work) const {
    depth == 0 ? team_.for_each(count, grain, work) : work(0, count);
  }

  std::vector<RowId> compare_all(const Group& leaf, size_t stretch) const {
    const Vertices all = {leaf.members.data(), leaf.members.size()};
    const size_t k = std::min(stretch + 1, all.count);  // with the member itself
    std::vector<uint16_t> places(all.count * k);
    Arena arena;
    if (k > 0) kernels_.nearest(points_, all, all, k, places.data(), arena);
    std::vector<RowId> order;
    for (size_t i = 0; i < all.count; ++i) {
      if (i + 8 < all.count) __builtin_prefetch(line_of(near_, all.list[i + 8]) + leaf.stretches[i + 8], 1);
      RowId* const line = line_of(near_, all.list[i]) + leaf.stretches[i];
      for (size_t rank = 0, filled = 0; rank < k && filled < stretch; ++rank) {
        if (places[i * k + rank] != i) line[filled++] = all.list[places[i * k + rank]];
      }
      if (leaf.stretches[i] == 0) order.push_back(all.list[i]);
    }
    return order;
  }

  const Points& points_;
  const GraphKernels& kernels_;
  const Lines& near_;
  Team& team_;
};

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

std::vector<RowId> partition(const Points& points, size_t count, const GraphKernels& kernels,
                             const Lines& near, Team& team) {
  Group all = {std::vector<RowId>(count), std::vector<uint8_t>(count)};
  std::iota(all.members.begin(), all.members.end(), 0);
  for (const RowId vertex : all.members) std::fill_n(line_of(near, vertex), near.width, vertex);
  return Partitioner(points, kernels, near, team).carve(all, size_t(TUNE[17]), 0);
}

}  // namespace nearkin
