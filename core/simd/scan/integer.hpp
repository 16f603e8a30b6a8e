// Running sums over integer codes, in each instruction set's own terms.
//
// Each kind has a `Word` (one row's share of a vector), `add`, and `total`, which gives one 32-bit
// sum per row. The narrow partial sums are totalled at least every `kRun` words.
#pragma once

#include "simd/vector.hpp"
#include "support/services.hpp"

namespace nearkin {
namespace {

using Shorts = Vector<int16_t, 2 * kLanes>;
using WrappingShorts = Vector<uint16_t, 2 * kLanes>;
using WrappingInts = Vector<uint32_t, kLanes>;
using Bytes = Vector<uint8_t, 4 * kLanes>;

NEARKIN_INLINE Ints splat_word(int32_t word) { return word - Ints{}; }
NEARKIN_INLINE Ints splat_word(int64_t word) { return bits_as<Ints>(word - Longs{}); }

// The signed low and high halves of each lane.
NEARKIN_INLINE Ints low_halves(Ints v) {
  return bits_as<Ints>(bits_as<WrappingInts>(v) << 16) >> 16;
}
NEARKIN_INLINE Ints high_halves(Ints v) { return v >> 16; }

// Dot products of signed bytes, four per word. Bytes 0 and 1 of every word sum into one 16-bit
// half, and bytes 2 and 3 into the other. The halves may wrap on the way: they end up exact because
// the encoder keeps each half's norm over a run within kMostNorm, and so its dot product below
// 2^15.
struct ByteProducts {
  using Word = int32_t;
  using Code = int8_t;
  static constexpr size_t kRun = 32;
  static constexpr int kMostCode = 90;  // 2 * (90 + 90) * 90 does not saturate pmaddubsw
  static constexpr int kMostNorm = 181;

#if defined(NEARKIN_AVX2)
  // pmaddubsw wants one side unsigned, so rows are stored raised by this. Each run starts from the
  // opposite of what that adds.
  static constexpr int kRowOffset = kMostCode;
  WrappingShorts halves;
  NEARKIN_INLINE void start(Word correction) {
    halves = bits_as<WrappingShorts>(splat_word(correction));
  }
  NEARKIN_INLINE void add(Ints rows, Ints query) {
    halves += bits_as<WrappingShorts>(
        _mm256_maddubs_epi16(bits_as<__m256i>(rows), bits_as<__m256i>(query)));
    asm("" : "+x"(halves));  // or the compiler regroups the additions, and spills
  }
  NEARKIN_INLINE Ints total() const {
    return bits_as<Ints>(_mm256_madd_epi16(bits_as<__m256i>(halves), _mm256_set1_epi16(1)));
  }
#elif defined(NEARKIN_NEON)
  static constexpr int kRowOffset = 0;
  int16x8_t low, high;
  NEARKIN_INLINE void start(Word) { low = high = vdupq_n_s16(0); }
  NEARKIN_INLINE void add(Ints rows, Ints query) {
    const auto x = bits_as<int8x16_t>(rows), q = bits_as<int8x16_t>(query);
    low = vmlal_s8(low, vget_low_s8(x), vget_low_s8(q));
    high = vmlal_high_s8(high, x, q);
  }
  NEARKIN_INLINE Ints total() const { return vpaddlq_s16(vpaddq_s16(low, high)); }
#else
  static constexpr int kRowOffset = 0;
  Shorts halves;
  NEARKIN_INLINE void start(Word) { halves = Shorts{}; }
  NEARKIN_INLINE void add(Ints rows, Ints query) {
    const auto low = [](Ints v) { return bits_as<Shorts>(bits_as<WrappingShorts>(v) << 8) >> 8; };
    const auto high = [](Ints v) { return bits_as<Shorts>(v) >> 8; };
    halves += low(rows) * low(query) + high(rows) * high(query);
  }
  NEARKIN_INLINE Ints total() const {
    return low_halves(bits_as<Ints>(halves)) + high_halves(bits_as<Ints>(halves));
  }
#endif
};

// Dot products of signed 16-bit codes, two per word. A row's norm is within kMostNorm.
struct ShortProducts {
  using Word = int32_t;
  using Code = int16_t;
  static constexpr size_t kRun = size_t{1} << 20;
  static constexpr int kMostCode = 32000;
  static constexpr int kMostNorm = 32000;
  static constexpr int kRowOffset = 0;

#if defined(NEARKIN_NEON)
  int32x4_t low, high;
  NEARKIN_INLINE void start(Word) { low = high = vdupq_n_s32(0); }
  NEARKIN_INLINE void add(Ints rows, Ints query) {
    const auto x = bits_as<int16x8_t>(rows), q = bits_as<int16x8_t>(query);
    low = vmlal_s16(low, vget_low_s16(x), vget_low_s16(q));
    high = vmlal_high_s16(high, x, q);
  }
  NEARKIN_INLINE Ints total() const { return vpaddq_s32(low, high); }
#else
  Ints sums;
  NEARKIN_INLINE void start(Word) { sums = Ints{}; }
  NEARKIN_INLINE void add(Ints rows, Ints query) {
#if defined(NEARKIN_AVX2)
    sums += bits_as<Ints>(_mm256_madd_epi16(bits_as<__m256i>(rows), bits_as<__m256i>(query)));
    asm("" : "+x"(sums));
#else
    sums += low_halves(rows) * low_halves(query) + high_halves(rows) * high_halves(query);
#endif
  }
  NEARKIN_INLINE Ints total() const { return sums; }
#endif
};

// Sums of absolute differences of unsigned bytes, eight per word. Totals come in the even lanes.
struct ByteGaps {
  using Word = int64_t;
  static constexpr size_t kRun = 128;  // 128 * 2 * 255 fits in 16 bits

#if defined(NEARKIN_AVX2)
  Ints sums;
  NEARKIN_INLINE void start(Word) { sums = Ints{}; }
  NEARKIN_INLINE void add(Ints rows, Ints query) {
    sums += bits_as<Ints>(_mm256_sad_epu8(bits_as<__m256i>(rows), bits_as<__m256i>(query)));
    asm("" : "+x"(sums));
  }
  NEARKIN_INLINE Ints total() const { return sums; }
#else
  WrappingShorts pairs;
  NEARKIN_INLINE void start(Word) { pairs = WrappingShorts{}; }
  NEARKIN_INLINE void add(Ints rows, Ints query) {
    const auto x = bits_as<Bytes>(rows), q = bits_as<Bytes>(query);
#if defined(NEARKIN_NEON)
    pairs = vpadalq_u8(pairs, vabdq_u8(x, q));
#else
    const auto gaps = bits_as<WrappingShorts>(greater(x, q) - lesser(x, q));
    pairs += (gaps & 0xff) + (gaps >> 8);
#endif
  }
  NEARKIN_INLINE Ints total() const {
    const auto packed = bits_as<WrappingInts>(pairs);
    const auto fours = bits_as<Longs>((packed & 0xffff) + (packed >> 16));
    return bits_as<Ints>((fours & UINT32_MAX) + (fours >> 32));
  }
#endif
};

static_assert(kPanelUnit % (2 * kLanes) == 0, "rows are padded to whole panels of two vectors");

// A register tile is two vectors of rows by this many queries.
#if defined(NEARKIN_AVX2) || defined(NEARKIN_NEON)
constexpr size_t kTileQueries = 6;
#else
constexpr size_t kTileQueries = 4;
#endif

// A tile's queries are stored word by word, with one starting word per query before each run.
template <class Sums>
typename Sums::Word* take_tile(Arena& arena, size_t words) {
  const size_t count = (words + (words + Sums::kRun - 1) / Sums::kRun) * kTileQueries;
  auto* const tile = take<typename Sums::Word>(arena, count);
  __builtin_memset(tile, 0, count * sizeof *tile);
  return tile;
}

// Turns whole numbers into codes. A raised code may pass 127, and is then read as unsigned.
template <class Code>
NEARKIN_INLINE void narrow(const float* __restrict wholes, Code* __restrict codes, size_t count,
                           int offset) {
  for (size_t c = 0; c < count; ++c) {
    codes[c] = static_cast<Code>(static_cast<int32_t>(wholes[c]) + offset);
  }
}

// Sums one panel against one tile of queries, and calls use(query, totals, totals) with the totals
// of the panel's two vectors. Only the first kUsed queries are summed.
template <class Sums, size_t kUsed = kTileQueries, class Use>
NEARKIN_INLINE void sum_tile(const uint8_t* panel, const typename Sums::Word* tile, size_t words,
                             Use use) {
  Ints earlier[kUsed][2];
  Sums sums[kUsed][2];
  const auto run = [&](size_t length) __attribute__((always_inline)) {
    NEARKIN_UNROLL
    for (size_t q = 0; q < kUsed; ++q) {
      sums[q][0].start(tile[q]);
      sums[q][1] = sums[q][0];
    }
    tile += kTileQueries;
    const uint8_t* const end = panel + length * 2 * kVectorBytes;
    do {
      // One query waits for memory alone. The address may lie past the codes, which is harmless.
      if constexpr (kUsed == 1) __builtin_prefetch(panel + 2048);
      const Ints first = load<Ints>(panel), second = load<Ints>(panel + kVectorBytes);
      NEARKIN_UNROLL
      for (size_t q = 0; q < kUsed; ++q) {
        const Ints query = splat_word(tile[q]);
        sums[q][0].add(first, query);
        sums[q][1].add(second, query);
      }
      tile += kTileQueries;
      panel += 2 * kVectorBytes;
    } while (panel != end);
  };

  if (words <= Sums::kRun) {
    run(words);
    NEARKIN_UNROLL
    for (size_t q = 0; q < kUsed; ++q) use(q, sums[q][0].total(), sums[q][1].total());
    return;
  }
  NEARKIN_UNROLL
  for (size_t q = 0; q < kUsed; ++q) earlier[q][0] = earlier[q][1] = Ints{};
  for (size_t done = 0; done < words; done += Sums::kRun) {
    run(lesser(words - done, Sums::kRun));
    asm("" : "+m"(earlier));  // they stay in memory, and leave the registers to the run
    NEARKIN_UNROLL
    for (size_t q = 0; q < kUsed; ++q) {
      earlier[q][0] += sums[q][0].total();
      earlier[q][1] += sums[q][1].total();
    }
    asm("" : "+m"(earlier));
  }
  NEARKIN_UNROLL
  for (size_t q = 0; q < kUsed; ++q) use(q, earlier[q][0], earlier[q][1]);
}

// Copies one query's words into its place in a tile. start(first, count) gives a run's first word.
template <class Sums, class Start>
void place_query(const void* codes, size_t words, typename Sums::Word* slot, Start start) {
  using Word = typename Sums::Word;
  for (size_t w = 0; w < words; ++w, slot += kTileQueries) {
    if (w % Sums::kRun == 0) {
      *slot = start(w, lesser(words - w, Sums::kRun));
      slot += kTileQueries;
    }
    *slot = load<Word>(static_cast<const char*>(codes) + w * sizeof(Word));
  }
}

// Copies one row's words into its place in the panels.
template <class Word>
void place_row(const void* codes, size_t words, uint8_t* panel, size_t slot) {
  for (size_t w = 0; w < words; ++w) {
    store(panel + w * 2 * kVectorBytes + slot * sizeof(Word),
          load<Word>(static_cast<const char*>(codes) + w * sizeof(Word)));
  }
}

}  // namespace
}  // namespace nearkin
