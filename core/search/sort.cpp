#include "search/request.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

namespace nearkin {
namespace {

constexpr size_t kFewItems = 24;

// Deals the items into twice as many buckets, by a key that never falls as the order rises. They
// are then nearly in order, and insertion finishes the job with few mispredictions.
template <class Key, class Before>
void bucket_sort(Neighbour* items, size_t size, Key key, Before before) {
  if (size < 2) return;
  double lowest = key(items[0]), highest = lowest;
  for (size_t i = 1; i < size; ++i) {
    lowest = std::min(lowest, key(items[i]));
    highest = std::max(highest, key(items[i]));
  }
  const size_t buckets = std::min<size_t>(2 * size, UINT32_MAX);
  const double scale = static_cast<double>(buckets - 1) / (highest - lowest);
  if (size <= kFewItems || !std::isnormal(scale)) return std::sort(items, items + size, before);

  const auto bucket = [&](const Neighbour& item) {
    return static_cast<uint32_t>((key(item) - lowest) * scale);
  };
  std::vector<uint32_t> ends(buckets + 1);
  for (size_t i = 0; i < size; ++i) ++ends[bucket(items[i]) + 1];
  uint32_t fullest = 0;
  for (size_t b = 1; b <= buckets; ++b) {
    fullest = std::max(fullest, ends[b]);
    ends[b] += ends[b - 1];
  }
  const auto dealt = std::make_unique_for_overwrite<Neighbour[]>(size);
  for (size_t i = 0; i < size; ++i) dealt[ends[bucket(items[i])]++] = items[i];
  for (size_t b = 0, begin = 0; fullest > kFewItems && b < buckets; begin = ends[b++]) {
    if (ends[b] - begin > kFewItems) std::sort(dealt.get() + begin, dealt.get() + ends[b], before);
  }
  for (size_t i = 0; i < size; ++i) {
    size_t place = i;
    for (; place > 0 && before(dealt[i], items[place - 1]); --place)
      items[place] = items[place - 1];
    items[place] = dealt[i];
  }
}

constexpr auto kByRank = [](const Neighbour& a, const Neighbour& b) { return ranks_before(a, b); };

}  // namespace

void sort_by_rank(Neighbour* items, size_t size) {
  bucket_sort(items, size, [](const Neighbour& item) { return item.distance; }, kByRank);
}

void sort_by_row(Neighbour* items, size_t size) {
  bucket_sort(
      items, size, [](const Neighbour& item) { return static_cast<double>(item.row); },
      [](const Neighbour& a, const Neighbour& b) { return a.row < b.row; });
}

// A few are placed without a branch, by counting for each how many are lower.
void write_rows_in_order(Neighbour* items, size_t size, RowId* rows) {
  constexpr size_t kMostCounted = 128, kGroup = 8;
  if (size > kMostCounted) {
    sort_by_row(items, size);
    for (size_t i = 0; i < size; ++i) rows[i] = items[i].row;
    return;
  }
  using Four = int32_t __attribute__((vector_size(16)));
  int32_t keys[kMostCounted + kGroup], places[kMostCounted];
  for (size_t i = 0; i < size; ++i) keys[i] = static_cast<int32_t>(items[i].row) ^ INT32_MIN;
  std::fill_n(keys + size, kGroup, 0);
  for (size_t i = 0; i < size; i += kGroup) {
    Four group[2], lower[2] = {};
    std::memcpy(group, keys + i, sizeof group);
    for (size_t j = 0; j < size; ++j) {
      lower[0] -= keys[j] < group[0];
      lower[1] -= keys[j] < group[1];
    }
    std::memcpy(places + i, lower, sizeof lower);
  }
  for (size_t i = 0; i < size; ++i) rows[places[i]] = items[i].row;
}

}  // namespace nearkin
