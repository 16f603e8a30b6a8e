// No bound can tell equal rows apart, so an engine would verify every copy. Folding them leaves it
// one to find.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "metric/dataset.hpp"

namespace nearkin {
namespace {

// Folding pays once a row has about this many copies, on average.
constexpr double kCopiesWorthFolding = 4;

uint64_t hash_row(const Matrix& rows, size_t row) {
  const char* const bytes = row_address(rows, row);
  const size_t size = row_bytes(rows);
  const auto mix = [](uint64_t hash, uint64_t word) {
    hash = (hash ^ word ^ (word >> 32)) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 29);
  };
  uint64_t hash = 1, word = 0;
  size_t at = 0;
  for (; at + sizeof word <= size; at += sizeof word) {
    std::memcpy(&word, bytes + at, sizeof word);
    hash = mix(hash, word);
  }
  for (word = 0; at < size; ++at) word = word << 8 | static_cast<uint8_t>(bytes[at]);
  return mix(hash, word);
}

// Among m rows drawn at random from n, each of which has c copies, about m * m * c / 2n pairs are
// equal. The draws are independent, so that copies which lie side by side are seen too.
bool repeats_often(const Matrix& rows) {
  const double count = static_cast<double>(rows.rows);
  const size_t samples = std::min(rows.rows, static_cast<size_t>(2 * std::sqrt(count)));
  std::vector<std::pair<uint64_t, size_t>> drawn(samples);
  uint64_t state = 1;
  for (auto& [hash, row] : drawn) {
    state = state * 6364136223846793005 + 1442695040888963407;
    row = (state >> 32) * rows.rows >> 32;
    hash = hash_row(rows, row);
  }
  std::sort(drawn.begin(), drawn.end());
  drawn.erase(std::unique(drawn.begin(), drawn.end()), drawn.end());
  size_t pairs = 0;
  for (size_t i = 1, run = 0; i < drawn.size(); ++i) {
    run = drawn[i].first == drawn[i - 1].first ? run + 1 : 0;
    pairs += run;
  }
  return 2 * count * static_cast<double>(pairs) >
         kCopiesWorthFolding * static_cast<double>(samples * samples);
}

}  // namespace

void fold_duplicates(Dataset& data, bool always, Arena& arena, Team& team) {
  const Matrix& rows = data.rows;
  if (!always && !repeats_often(rows)) return;

  Arena scratch;
  uint64_t* const hashes = take<uint64_t>(scratch, rows.rows);
  team.for_each(rows.rows, 1 + (size_t{1} << 18) / row_bytes(rows), [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) hashes[row] = hash_row(rows, row);
  });

  // Going backwards, each slot ends up with the first row of its kind, and the links ascend.
  constexpr size_t kAhead = 16, kRowsPerCheck = 4096;
  const size_t slots = std::bit_ceil(rows.rows + rows.rows / 2);
  RowId* const table = take<RowId>(scratch, slots);
  std::fill_n(table, slots, kNoRow);
  RowId* const next_copy = take<RowId>(arena, rows.rows);
  RowId* const copies = take<RowId>(arena, rows.rows);
  std::vector<bool> is_copy(rows.rows);
  for (size_t row = rows.rows; row-- > 0;) {
    if (row % kRowsPerCheck == 0) team.check_in();
    if (row >= kAhead) __builtin_prefetch(&table[hashes[row - kAhead] & (slots - 1)]);
    const auto equals = [&](RowId other) {
      return hashes[other] == hashes[row] &&
             std::memcmp(row_address(rows, other), row_address(rows, row), row_bytes(rows)) == 0;
    };
    size_t slot = hashes[row] & (slots - 1);
    while (table[slot] != kNoRow && !equals(table[slot])) slot = (slot + 1) & (slots - 1);
    next_copy[row] = table[slot];
    table[slot] = static_cast<RowId>(row);
    copies[row] = 1;
    if (next_copy[row] != kNoRow) {
      copies[row] += copies[next_copy[row]];
      is_copy[next_copy[row]] = true;
      --data.distinct;
    }
  }

  if (data.distinct == rows.rows) return;
  RowId* next = take<RowId>(arena, data.distinct);
  data.first_copies = next;
  data.next_copy = next_copy;
  data.copies = copies;
  for (size_t row = 0; row < rows.rows; ++row) {
    if (!is_copy[row]) *next++ = static_cast<RowId>(row);
  }
}

}  // namespace nearkin
