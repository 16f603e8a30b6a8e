// The vertices that a walk could visit next, and those that it has taken.
//
// Each visit adds a line of kDegree estimates, which are never sorted. A tournament tree holds the
// least of each line, so that neither adding nor taking branches on an estimate. A vertex is listed
// once for each neighbour that was visited, and is taken at the least of those estimates.
#pragma once

#include "simd/graph/points.hpp"

namespace nearkin {
namespace {

// Swaps the bits of floats with ints that have the same order.
template <class V>
NEARKIN_INLINE V in_order(V bits) {
  return bits ^ ((bits >> 31) & INT32_MAX);
}

class Frontier {
 public:
  explicit Frontier(Arena& arena) : arena_(arena) { reserve(kFewestLines); }

  void clear() {
    lines_ = taken_count_ = 0;
    resize(kFewestLines);
  }

  // estimate(e) gives those of the vertices from e on. The vertices are borrowed.
  template <class Estimate>
  NEARKIN_INLINE void add(const RowId* vertices, Estimate estimate) {
    if (lines_ == size_) grow();
    vertices_[lines_] = vertices;
    WideInts least = splat_word(INT32_MAX);
    NEARKIN_UNROLL
    for (size_t e = 0; e < kDegree; e += kWideLanes) {
      const WideInts order = in_order(bits_as<WideInts>(estimate(e)));
      const WideInts keys = (order & ~kPlaceBits) | (wide_lane_numbers() + static_cast<int32_t>(e));
      store(keys_ + lines_ * kDegree + e, keys);
      least = lesser(least, keys);
    }
    set_least(lines_++, least_of(least));
  }

  // Takes the best vertex that is new, if its estimate is below the bound, or else returns kNoRow.
  NEARKIN_INLINE RowId take_best(float bound) {
    const int32_t end = in_order(bits_as<int32_t>(lesser(bound, kHuge / 2)));
    for (;;) {
      const auto key = static_cast<int32_t>(tree_[1] >> 32);
      if (key >= end) return kNoRow;
      const size_t line = static_cast<uint32_t>(tree_[1]);
      WideInts least = splat_word(INT32_MAX);
      NEARKIN_UNROLL
      for (size_t e = 0; e < kDegree; e += kWideLanes) {
        const WideInts keys = load<WideInts>(keys_ + line * kDegree + e);
        least = lesser(least, keys > key ? keys : least);
      }
      set_least(line, least_of(least));
      if (const RowId vertex = vertices_[line][key & kPlaceBits]; mark(vertex)) return vertex;
    }
  }

  // Counts a vertex as taken, and returns whether it is new.
  NEARKIN_INLINE bool mark(RowId vertex) {
    RowId* const slot = slot_of(vertex);
    if (*slot == vertex) return false;
    *slot = taken_[taken_count_++] = vertex;
    if (taken_count_ == size_) grow();
    return true;
  }

 private:
  static constexpr size_t kFewestLines = 128, kSlotsPerLine = 8;
  static constexpr int32_t kPlaceBits = kDegree - 1;

  NEARKIN_INLINE RowId* slot_of(RowId vertex) const {
    const size_t slots = kSlotsPerLine * size_;
    size_t at = uint64_t{vertex * kScrambler} * slots >> 32;
    while ((table_[at] != kNoRow) & (table_[at] != vertex)) at = (at + 1) & (slots - 1);
    return table_ + at;
  }

  NEARKIN_INLINE void set_least(size_t line, int32_t key) {
    int64_t* const tree = tree_;
    int64_t least = int64_t{key} << 32 | static_cast<int64_t>(line);
    for (size_t node = size_ + line; node > 0; node /= 2) {
      tree[node] = least;
      least = lesser(least, tree[node ^ 1]);
    }
  }

  template <class T>
  void enlarge(T*& values, size_t each, size_t lines) {
    T* const larger = take<T>(arena_, each * lines);
    if (values) __builtin_memcpy(larger, values, each * capacity_ * sizeof(T));
    values = larger;
  }

  void reserve(size_t lines) {
    enlarge(keys_, kDegree, lines);
    enlarge(vertices_, 1, lines);
    enlarge(taken_, 1, lines);
    enlarge(tree_, 2, lines);
    table_ = take<RowId>(arena_, kSlotsPerLine * lines);
    capacity_ = lines;
  }

  // Lays out the tree and the table for so many lines. Most walks are short, and keep them small.
  void resize(size_t size) {
    for (size_t line = 0; line < size; ++line) {
      tree_[size + line] = line < lines_ ? tree_[size_ + line] : INT64_MAX;
    }
    for (size_t node = size; --node > 0;)
      tree_[node] = lesser(tree_[2 * node], tree_[2 * node + 1]);
    tree_[0] = INT64_MAX;
    size_ = size;
    __builtin_memset(table_, 0xff, kSlotsPerLine * size * sizeof(RowId));
    for (size_t i = 0; i < taken_count_; ++i) *slot_of(taken_[i]) = taken_[i];
  }

  NEARKIN_APART void grow() {
    if (size_ == capacity_) reserve(2 * size_);
    resize(2 * size_);
  }

  Arena& arena_;
  size_t capacity_ = 0, size_ = 0, lines_ = 0, taken_count_ = 0;
  int32_t* keys_ = nullptr;  // an estimate, with its place in the line in the lowest bits
  const RowId** vertices_ = nullptr;
  int64_t* tree_ = nullptr;  // a key above its line's number; the root is node 1
  RowId *taken_ = nullptr, *table_ = nullptr;
};

}  // namespace
}  // namespace nearkin
