// Finding each vertex's candidates in a small group, and choosing its edges among them.
//
// A key is the bits of a float that isn't negative, with a place in the lowest few. Keys have the
// floats' order, so one minimum gives both the least value and where it is.
#pragma once

#include "simd/graph/points.hpp"

namespace nearkin {
namespace {

template <size_t kPlaces>
NEARKIN_INLINE WideInts keys_of(WideFloats values, WideInts places) {
  return (bits_as<WideInts>(values) & (INT32_MAX - int32_t{kPlaces - 1})) | places;
}

void nearest(const Points& points, Vertices vertices, Vertices rivals, size_t k, uint16_t* places,
             Arena& arena) {
  constexpr size_t kAhead = 8;
  const size_t width = points.width, padded = round_up(rivals.count, kTileQueries);
  Point* const others = take<Point>(arena, padded);
  int8_t* const codes = take<int8_t>(arena, padded * width);
  for (size_t i = 0; i < padded; ++i) {
    if (i + kAhead < rivals.count) fetch_point(points, rivals.list[i + kAhead]);
    const RowId rival = rivals.list[lesser(i, rivals.count - 1)];
    __builtin_memcpy(codes + i * width, codes_of(points, rival), width);
    others[i] = make_point(codes + i * width, width, points.scales[rival]);
  }
  const Panels panel = take_panels(arena, kPanelWidth, width);
  WideInts* const best = take<WideInts>(arena, k * kTileVectors);  // each lane's keys, in order
  for (size_t first = 0; first < vertices.count; first += kPanelWidth) {
    const size_t count = lesser(kPanelWidth, vertices.count - first);
    fill_panels(points, {vertices.list + first, count}, panel, kPanelWidth);
    for (size_t i = 0; i < k * kTileVectors; ++i) best[i] = splat_word(INT32_MAX);
    size_t fetched = first + count;
    for (size_t top = 0; top < padded; top += kTileQueries) {
      for (size_t i = 0; i < 2 && fetched < lesser(first + 2 * count, vertices.count); ++i) {
        fetch_point(points, vertices.list[fetched++]);
      }
      WideInts keys[kTileVectors][kTileQueries];
      multiply_panel<kTileQueries>(
          others + top, panel, 0, [&](size_t i, size_t at, WideFloats products) NEARKIN_IN_PLACE {
            const int32_t place =
                top + i < rivals.count ? static_cast<int32_t>(top + i) : INT32_MAX;
            keys[at / kWideLanes][i] = keys_of<kMostRivals>(
                squared_distances(others[top + i], panel, at, products), splat_word(place));
          });
      // Each key sinks through its lane's list, and the greatest falls out.
      for (size_t rank = 0; rank < k; ++rank) {
        NEARKIN_UNROLL
        for (size_t v = 0; v < kTileVectors; ++v) {
          WideInts held = best[rank * kTileVectors + v];
          NEARKIN_UNROLL
          for (WideInts& key : keys[v]) {
            const WideInts least = lesser(held, key);
            key = greater(held, key);
            held = least;
          }
          best[rank * kTileVectors + v] = held;
        }
      }
    }
    for (size_t i = 0; i < count; ++i) {
      for (size_t rank = 0; rank < k; ++rank) {
        const int32_t key = best[rank * kTileVectors + i / kWideLanes][i % kWideLanes];
        *places++ = static_cast<uint16_t>(key & int32_t{kMostRivals - 1});
      }
    }
  }
}

// Copies a vertex's candidates without repeats or itself, and returns how many are left.
NEARKIN_INLINE size_t distinct_candidates(const Lines& candidates, RowId vertex, RowId* distinct) {
  const RowId* const line = line_of(candidates, vertex);
  constexpr size_t kSlotBits = 9, kSlots = 1 << kSlotBits;
  RowId table[kSlots];
  __builtin_memset(table, 0xff, sizeof table);
  size_t count = 0;
  for (size_t i = 0; i < candidates.width; ++i) {
    size_t at = line[i] * kScrambler >> (32 - kSlotBits);
    while ((table[at] != kNoRow) & (table[at] != line[i])) at = (at + 1) % kSlots;
    distinct[count] = line[i];
    count += (table[at] == kNoRow) & (line[i] != vertex);
    table[at] = line[i];
  }
  return count;
}

// A chosen neighbour occludes a candidate by the ratio of the candidate's squared distances from
// the vertex and from that neighbour. As in Vamana, the nearest candidate that isn't occluded comes
// next. When there is none, the least occluded does, since an edge costs nothing more to estimate.
void prune(const Points& points, Vertices vertices, const Lines& candidates, const Lines& chosen,
           Arena& arena) {
  const Panels panels = take_panels(arena, kMostCandidates, points.width);
  const WideFloats spent = splat_wide(__builtin_inff());  // the occlusion of what can't be chosen
  RowId lists[2][kMostCandidates];
  float products[kMostCandidates], distances[kMostCandidates], occlusions[kMostCandidates];
  size_t next_count = distinct_candidates(candidates, vertices.list[0], lists[0]);
  for (size_t i = 0; i < vertices.count; ++i) {
    const RowId vertex = vertices.list[i], *const list = lists[i % 2];
    const size_t count = next_count, ahead = lesser(i + 1, vertices.count - 1);
    RowId *const next = lists[(i + 1) % 2], *const out = line_of(chosen, vertex);
    next_count = distinct_candidates(candidates, vertices.list[ahead], next);
    prefetch(line_of(candidates, vertices.list[lesser(i + 2, vertices.count - 1)]),
             candidates.width * sizeof(RowId));
    for (size_t e = 0; e < chosen.width; ++e) out[e] = vertex;
    if (count == 0) continue;
    fill_panels(points, {list, count}, panels, kPanelWidth);

    Point last = point_of(points, vertex);
    for (size_t e = 0, fetched = 0; e < lesser(chosen.width, count); ++e) {
      for (; fetched * chosen.width < (e + 1) * next_count; ++fetched) {
        fetch_point(points, next[fetched]);
      }
      multiply_panels(last, panels, count, products);
      WideInts clear = splat_word(INT32_MAX), occluded = clear;
      for (size_t at = 0; at < count; at += kWideLanes) {
        const WideInts places = wide_lane_numbers() + static_cast<int32_t>(at);
        const WideFloats apart =
            squared_distances(last, panels, at, load<WideFloats>(products + at)) + kTiny;
        WideFloats distance = apart, occlusion = places < static_cast<int32_t>(count) ? 0 : spent;
        if (e > 0) {
          distance = load<WideFloats>(distances + at);
          const WideFloats ratio = lesser(distance / apart, splat_wide(kHuge));
          occlusion = greater(load<WideFloats>(occlusions + at), ratio);
        }
        store(distances + at, distance);
        store(occlusions + at, occlusion);
        const WideInts key = keys_of<kMostCandidates>(distance, places);
        clear = lesser(clear, occlusion < 1 ? key : clear);
        occluded = lesser(occluded, keys_of<kMostCandidates>(occlusion, places));
      }
      const int32_t nearest_clear = least_of(clear);
      const int32_t best = nearest_clear < INT32_MAX ? nearest_clear : least_of(occluded);
      const size_t place = static_cast<size_t>(best) % kMostCandidates;
      occlusions[place] = spent[0];
      last = point_of(points, out[e] = list[place]);
    }
  }
}

}  // namespace
}  // namespace nearkin
