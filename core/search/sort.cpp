#include "search/request.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

namespace nearkin {
namespace {

constexpr size_t kFewItems = 24;

// Not inlined, or its values would be kept on the stack.
template <class Key>
[[gnu::noinline]] std::pair<double, double> key_range(const Neighbour* items, size_t size,
                                                      Key key) {
  double lowest = key(items[0]), highest = lowest;
  for (size_t i = size % 2; i < size; i += 2) {
    const double first = key(items[i]), second = key(items[i + 1]);
    lowest = std::min(lowest, std::min(first, second));
    highest = std::max(highest, std::max(first, second));
  }
  return {lowest, highest};
}

// A radix sort by two digits of a key that never falls as the order rises. It has nothing to
// mispredict, and leaves only the few items that share both digits.
template <class Key, class Before>
void radix_sort(Neighbour* items, size_t size, Key key, Before before) {
  if (size <= kFewItems || size > UINT32_MAX) return std::sort(items, items + size, before);
  const auto [least, most] = key_range(items, size, key);
  const int bits = std::clamp(static_cast<int>(std::bit_width(size)) - 2, 5, 13);
  const uint32_t digits = 1u << bits;
  const double scale = (digits * digits - 1) / (most - least);
  if (!std::isnormal(scale)) return std::sort(items, items + size, before);
  const auto place_of = [key, origin = least, scale](const Neighbour& item) {
    return static_cast<uint32_t>((key(item) - origin) * scale);
  };

  struct Placed {
    double distance;
    RowId row;
    uint32_t place;
  };
  const auto placed = std::make_unique_for_overwrite<Placed[]>(size);
  const auto places = std::make_unique_for_overwrite<uint32_t[]>(size + 2 * digits);
  uint32_t *const lows = &places[size], *const highs = lows + digits;
  std::fill_n(lows, 2 * digits, 0);
  for (size_t i = 0; i < size; ++i) {
    const uint32_t place = places[i] = place_of(items[i]);
    ++lows[place & (digits - 1)];
    ++highs[place >> bits];
  }
  for (uint32_t digit = 0, low = 0, high = 0; digit < digits; ++digit) {
    low += std::exchange(lows[digit], low);
    high += std::exchange(highs[digit], high);
  }
  for (size_t i = 0; i < size; ++i)
    placed[lows[places[i] & (digits - 1)]++] = {items[i].distance, items[i].row, places[i]};
  for (const Placed& item : std::span(placed.get(), size))
    items[highs[item.place >> bits]++] = {item.distance, item.row};

  for (size_t i = 1; i < size; ++i) {
    if (!before(items[i], items[i - 1])) continue;
    const uint32_t place = place_of(items[i]);
    size_t first = i - 1;
    while (first > 0 && place_of(items[first - 1]) == place) --first;
    while (i + 1 < size && place_of(items[i + 1]) == place) ++i;
    std::sort(items + first, items + i + 1, before);
  }
}

constexpr auto kByRank = [](const Neighbour& a, const Neighbour& b) { return ranks_before(a, b); };

}  // namespace

void sort_by_rank(Neighbour* items, size_t size) {
  radix_sort(items, size, [](const Neighbour& item) { return item.distance; }, kByRank);
}

void sort_by_row(Neighbour* items, size_t size) {
  radix_sort(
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
