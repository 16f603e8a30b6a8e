#include "learning/forest.hpp"

#include <algorithm>

#include "support/services.hpp"

namespace nearkin {

namespace {

void require_parts(std::span<const int64_t> starts, size_t size) {
  require(!starts.empty() && starts.front() == 0 && std::ranges::is_sorted(starts) &&
              static_cast<size_t>(starts.back()) == size,
          "bad offsets");
}

}  // namespace

void BinEdges::check() const { require_parts(starts, values.size()); }

void BinEdges::find_bins(const float* numbers, size_t rows, uint16_t* bins) const {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t c = 0; c < columns(); ++c, ++numbers) {
      const float *const first = values.data() + starts[c], *low = first;
      for (auto left = static_cast<size_t>(starts[c + 1] - starts[c]); left; left /= 2) {
        low += (low[left / 2] < *numbers) * (left - left / 2);
      }
      *bins++ = static_cast<uint16_t>(low - first);
    }
  }
}

void Forest::check(size_t columns) const {
  require_parts(starts, nodes.size());
  const size_t trees = starts.size() - 1;
  require(leaves.size() == (nodes.size() + trees) / 2 * scores, "one line per leaf");
  for (size_t tree = 0; tree < trees; ++tree) {
    const auto size = static_cast<size_t>(starts[tree + 1] - starts[tree]);
    require(size % 2 == 1, "bad tree");
    for (size_t at = 0; at < size; ++at) {
      const Fork& node = nodes[static_cast<size_t>(starts[tree]) + at];
      const bool fits = node.is_leaf() ? node.child == at && node.low <= size / 2
                                       : node.child > at && node.child + 1u < size;
      require(fits && node.column < columns, "bad tree");
    }
  }
}

// A walk waits for one node after another, so a row goes down several trees side by side. A block
// of rows shares those trees while they are in the cache.
void Forest::add_leaves(const BinnedRows& bins, size_t begin, size_t end, float* sums) const {
  constexpr size_t kAbreast = 8, kBlock = 512;
  for (size_t top = 0; top < bins.rows; top += kBlock) {
    for (size_t first = begin; first < end; first += kAbreast) {
      const size_t count = std::min(kAbreast, end - first);
      const Fork* roots[kAbreast];
      for (size_t t = 0; t < kAbreast; ++t) roots[t] = &nodes[starts[first + t % count]];
      for (size_t row = top; row < std::min(top + kBlock, bins.rows); ++row) {
        const uint16_t* const own = bins.values + row * bins.columns;
        uint32_t at[kAbreast] = {};
        for (uint32_t moved = 1; moved;) {
          moved = 0;
          for (size_t t = 0; t < kAbreast; ++t) {
            const uint32_t next = roots[t][at[t]].next(own);
            moved |= next ^ at[t];
            at[t] = next;
          }
        }
        for (size_t t = 0; t < count; ++t) {
          // A tree of n leaves has 2n - 1 nodes.
          const size_t leaf = (starts[first + t] + first + t) / 2 + roots[t][at[t]].low;
          for (size_t o = 0; o < scores; ++o) sums[row * scores + o] += leaves[leaf * scores + o];
        }
      }
    }
  }
}

}  // namespace nearkin
