// Running sums over integer codes, in each instruction set's own terms.
//
// Each kind has a `Word` (one row's share of a vector), `add`, and `total`, which gives one 32-bit
// sum per row. The narrow partial sums are totalled at least every `kRun` words.
#pragma once

#include "simd/bytes.hpp"
#include "simd/scan/scan.hpp"
#include "simd/scan/wide.hpp"

namespace nearkin {
namespace {

// A register tile is kTileVectors wide vectors of rows by kTileQueries queries. One word of a panel
// is two plain vectors, so a tile covers one panel, or on AVX-512 four.
#if defined(NEARKIN_AVX512)
constexpr size_t kTileVectors = 4, kTileQueries = 6;
#elif defined(NEARKIN_AVX2) || defined(NEARKIN_NEON)
constexpr size_t kTileVectors = 2, kTileQueries = 6;
#else
constexpr size_t kTileVectors = 2, kTileQueries = 4;
#endif
constexpr size_t kTilePanels = kTileVectors * kWideLanes / (2 * kLanes);
static_assert(kTileRows % (kTileVectors * kWideLanes) == 0, "blocks are whole tiles");

NEARKIN_INLINE WideInts splat_word(int32_t word) { return word - WideInts{}; }
NEARKIN_INLINE WideInts splat_word(int64_t word) {
  return bits_as<WideInts>(word - Vector<int64_t, kWideLanes / 2>{});
}

// The run of a kind whose sums never need totalling on the way.
constexpr size_t kWholeRow = size_t{1} << 20;

// Through the intrinsics, GCC copies each sum to another register and back.
#if defined(NEARKIN_AVX512)
#define NEARKIN_ADD_PRODUCTS(instruction, sums, rows, query) \
  asm(instruction " %2, %1, %0" : "+v"(sums) : "v"(rows), "v"(query))
#elif defined(NEARKIN_AVXVNNI)  // Without the prefix, the assembler takes AVX-512's encoding.
#define NEARKIN_ADD_PRODUCTS(instruction, sums, rows, query) \
  asm("%{vex%} " instruction " %2, %1, %0" : "+x"(sums) : "x"(rows), "x"(query))
#endif

#if defined(NEARKIN_VNNI)

// Dot products of signed bytes, four per word, in 32 bits. vpdpbusd wants one side unsigned, so
// rows are stored raised, and a sum starts from the opposite of what that adds.
struct ByteProducts {
  using Word = int32_t;
  using Code = int8_t;
  static constexpr size_t kRun = kWholeRow;
  static constexpr int kMostCode = 127, kRowOffset = 128;
  static constexpr int kMostNorm = 46000;  // which kMostCodedColumns codes never reach

  WideInts sums;
  NEARKIN_INLINE void start(Word correction) { sums = splat_word(correction); }
  NEARKIN_INLINE void add(WideInts rows, WideInts query) {
    NEARKIN_ADD_PRODUCTS("vpdpbusd", sums, rows, query);
  }
  NEARKIN_INLINE WideInts total() const { return sums; }
};

#else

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

#endif

// Dot products of signed 16-bit codes, two per word. A row's norm is within kMostNorm.
struct ShortProducts {
  using Word = int32_t;
  using Code = int16_t;
  static constexpr size_t kRun = kWholeRow;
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
  WideInts sums;
  NEARKIN_INLINE void start(Word) { sums = WideInts{}; }
  NEARKIN_INLINE void add(WideInts rows, WideInts query) {
#if defined(NEARKIN_VNNI)
    NEARKIN_ADD_PRODUCTS("vpdpwssd", sums, rows, query);
#elif defined(NEARKIN_AVX2)
    sums += bits_as<Ints>(_mm256_madd_epi16(bits_as<__m256i>(rows), bits_as<__m256i>(query)));
    asm("" : "+x"(sums));
#else
    sums += low_halves(rows) * low_halves(query) + high_halves(rows) * high_halves(query);
#endif
  }
  NEARKIN_INLINE WideInts total() const { return sums; }
#endif
};

// Sums of absolute differences of unsigned bytes, eight per word. Totals come in the even lanes.
struct ByteGaps {
  using Word = int64_t;

  // Two vectors' totals in the order of their rows. A panel holds its even rows, then its odd ones.
  static NEARKIN_INLINE WideInts interleave(WideInts first, WideInts second) {
#if defined(NEARKIN_AVX512)
    return __builtin_shufflevector(first, second, 0, 8, 2, 10, 4, 12, 6, 14, 16, 24, 18, 26, 20, 28,
                                   22, 30);
#else
    return first | bits_as<Ints>(bits_as<Longs>(second) << 32);
#endif
  }

#if defined(NEARKIN_AVX2)
  static constexpr size_t kRun = kWholeRow;
  WideInts sums;
  NEARKIN_INLINE void start(Word) { sums = WideInts{}; }
  NEARKIN_INLINE void add(WideInts rows, WideInts query) {
#if defined(NEARKIN_AVX512)
    sums += bits_as<WideInts>(_mm512_sad_epu8(bits_as<__m512i>(rows), bits_as<__m512i>(query)));
#else
    sums += bits_as<Ints>(_mm256_sad_epu8(bits_as<__m256i>(rows), bits_as<__m256i>(query)));
#endif
    asm("" : "+v"(sums));
  }
  NEARKIN_INLINE WideInts total() const { return sums; }
#else
  static constexpr size_t kRun = 128;  // 128 * 2 * 255 fits in 16 bits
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

// A tile's queries are stored word by word, with one starting word per query before each run.
template <class Sums>
typename Sums::Word* take_tile(Arena& arena, size_t words) {
  const size_t count = (words + (words + Sums::kRun - 1) / Sums::kRun) * kTileQueries;
  auto* const tile = take<typename Sums::Word>(arena, count);
  __builtin_memset(tile, 0, count * sizeof *tile);
  return tile;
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
