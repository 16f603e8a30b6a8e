// The kernel of the integer screens: a tile of queries against a block of rows.
#pragma once

#include "simd/scan/integer.hpp"

namespace nearkin {
namespace {

template <size_t kUsed, class Step>
NEARKIN_INLINE void for_tile(Step step) {
  NEARKIN_UNROLL
  for (size_t q = 0; q < kUsed; ++q) {
    NEARKIN_UNROLL
    for (size_t v = 0; v < kTileVectors; ++v) step(q, v);
  }
}

// Sums the panels that start at `panel` against one tile of queries, and calls use(query, totals).
// Only the first kUsed queries are summed.
template <class Sums, size_t kUsed, class Use>
NEARKIN_INLINE void sum_tile(const uint8_t* panel, const typename Sums::Word* tile, size_t words,
                             Use use) {
  constexpr size_t kWordBytes = 2 * kVectorBytes, kAhead = 2048;
  const size_t panel_bytes = words * kWordBytes;
  Sums sums[kUsed][kTileVectors];
  const auto run = [&](size_t length) NEARKIN_IN_PLACE {
    for_tile<kUsed>([&](size_t q, size_t v) NEARKIN_IN_PLACE { sums[q][v].start(tile[q]); });
    tile += kTileQueries;
    const uint8_t* const end = panel + length * kWordBytes;
    do {
      // The address may lie past the codes, which is harmless.
      if constexpr (kUsed == 1 || kTilePanels == 1)
        __builtin_prefetch(panel + (kUsed == 1 ? kAhead : kAhead / 2));
      WideInts rows[kTileVectors];
      NEARKIN_UNROLL
      for (size_t v = 0; v < kTileVectors; ++v) {
        rows[v] = load<WideInts>(panel + v * (kTilePanels > 1 ? panel_bytes : kVectorBytes));
      }
      for_tile<kUsed>([&](size_t q, size_t v)
                          NEARKIN_IN_PLACE { sums[q][v].add(rows[v], splat_word(tile[q])); });
      tile += kTileQueries;
      panel += kWordBytes;
    } while (panel != end);
  };
  const auto use_all = [&](auto total) NEARKIN_IN_PLACE {
    NEARKIN_UNROLL
    for (size_t q = 0; q < kUsed; ++q) {
      WideInts totals[kTileVectors];
      NEARKIN_UNROLL
      for (size_t v = 0; v < kTileVectors; ++v) totals[v] = total(q, v);
      use(q, totals);
    }
  };

  if constexpr (kUsed == 1 && kTilePanels > 1) {
    // Memory comes sooner when it is read in one stream.
    NEARKIN_UNROLL
    for (Sums& sum : sums[0]) {
      sum.start(tile[0]);
      for (size_t w = 1; w <= words; ++w, panel += kWordBytes) {
        __builtin_prefetch(panel + kAhead);
        sum.add(load<WideInts>(panel), splat_word(tile[w * kTileQueries]));
      }
    }
    return use_all([&](size_t, size_t v) NEARKIN_IN_PLACE { return sums[0][v].total(); });
  }
  if (Sums::kRun == kWholeRow || words <= Sums::kRun) {
    run(words);
    return use_all([&](size_t q, size_t v) NEARKIN_IN_PLACE { return sums[q][v].total(); });
  }
  WideInts earlier[kUsed][kTileVectors];
  for_tile<kUsed>([&](size_t q, size_t v) NEARKIN_IN_PLACE { earlier[q][v] = WideInts{}; });
  for (size_t done = 0; done < words; done += Sums::kRun) {
    run(lesser(words - done, Sums::kRun));
    asm("" : "+m"(earlier));  // they stay in memory, and leave the registers to the run
    for_tile<kUsed>([&](size_t q, size_t v)
                        NEARKIN_IN_PLACE { earlier[q][v] += sums[q][v].total(); });
    asm("" : "+m"(earlier));
  }
  use_all([&](size_t q, size_t v) NEARKIN_IN_PLACE { return earlier[q][v]; });
}

// The lanes whose score is at least `floor`, or unless they are to be named, anything but 0 if any
// is.
template <bool kNamed, size_t kCount>
NEARKIN_INLINE uint64_t lanes_reaching(const WideFloats (&scores)[kCount], float floor) {
#if defined(NEARKIN_AVX512)
  const auto one = [&](size_t v) NEARKIN_IN_PLACE {
    return _mm512_cmp_ps_mask(scores[v], splat_wide(floor), _CMP_GE_OQ);
  };
  const __mmask32 low = _mm512_kunpackw(one(1), one(0));
  if constexpr (kCount == 2) return low;
  return _mm512_kunpackd(_mm512_kunpackw(one(kCount - 1), one(kCount - 2)), low);
#else
  if constexpr (kNamed)
    return lane_bits(scores[0] >= floor) | lane_bits(scores[1] >= floor) << kLanes;
  return lane_bits((kCount == 1 ? scores[0] : greater(scores[0], scores[kCount - 1])) >= floor);
#endif
}

// A hit holds all the rows of a tile, in so many plain vectors.
template <class Sums>
constexpr size_t kVectorsOf =
    kTileVectors * kWideLanes / kLanes * sizeof(int32_t) / sizeof(typename Sums::Word);

// Notes where score(query's terms, totals, first row) is at least the `floor` among those terms.
template <class Sums, class Terms, size_t kUsed, class AnyHit, class Score>
NEARKIN_INLINE void sweep_codes(const Codes& codes, const typename Sums::Word* tile, size_t begin,
                                size_t end, Terms (&terms)[kUsed], AnyHit** hits, Score score) {
  constexpr size_t kTotals = kVectorsOf<Sums> * kLanes / kWideLanes;
  AnyHit* next[kUsed];
  for (size_t q = 0; q < kUsed; ++q) next[q] = hits[q];
  for (size_t at = begin; at < end; at += kTotals * kWideLanes) {
    const auto test = [&](size_t q, const WideInts* sums) NEARKIN_IN_PLACE {
      asm("" : "+m"(terms));  // they stay in memory, and leave the registers to the sums
      WideFloats scores[kTotals];
      NEARKIN_UNROLL
      for (size_t v = 0; v < kTotals; ++v) {
        const WideFloats totals = to_floats(
            kTotals == kTileVectors ? sums[v] : ByteGaps::interleave(sums[2 * v], sums[2 * v + 1]));
        if constexpr (requires { next[q]->values; }) {
          store(next[q]->values + v * kWideLanes / kLanes, totals);
        }
        scores[v] = score(terms[q], totals, at + v * kWideLanes);
      }
      note(next[q], at, lanes_reaching<AnyHit::kNamesLanes>(scores, terms[q].floor));
    };
    sum_tile<Sums, kUsed>(codes.panels + at * codes.words * sizeof *tile, tile, codes.words, test);
  }
  for (size_t q = 0; q < kUsed; ++q) hits[q] = next[q];
}

}  // namespace
}  // namespace nearkin
