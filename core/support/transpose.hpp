// Turning lines into columns, with the vectors that every CPU has.
#pragma once

#include <algorithm>
#include <cstring>

namespace nearkin {

// Writes a table's columns one after another, in squares of 16 bytes a side where it can. line(i)
// gives the first of a line's values.
template <class T, class LineAt>
void transpose_lines(LineAt line, size_t count, size_t columns, T* turned) {
  constexpr size_t kSide = 16 / sizeof(T);
  typedef T Line __attribute__((vector_size(16)));
  if (count < kSide || columns < kSide) {
    for (size_t c = 0; c < columns; ++c) {
      for (size_t i = 0; i < count; ++i) std::memcpy(turned++, line(i) + c, sizeof(T));
    }
    return;
  }
  const auto turn_square = [&](size_t top, size_t left) {
    Line square[kSide], mixed[kSide];
    for (size_t i = 0; i < kSide; ++i) std::memcpy(square + i, line(top + i) + left, sizeof(Line));
#pragma GCC unroll 3
    for (size_t round = 1; round < kSide; round *= 2) {
      for (size_t i = 0; i < kSide / 2; ++i) {
        const Line a = square[i], b = square[i + kSide / 2];
        if constexpr (kSide == 4) {
          mixed[2 * i] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
          mixed[2 * i + 1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
        } else {
          mixed[2 * i] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
          mixed[2 * i + 1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
        }
      }
      for (size_t i = 0; i < kSide; ++i) square[i] = mixed[i];
    }
    for (size_t c = 0; c < kSide; ++c)
      std::memcpy(turned + (left + c) * count + top, square + c, sizeof(Line));
  };
  for (size_t top = 0; top < count; top += kSide) {
    for (size_t left = 0; left < columns; left += kSide) {
      turn_square(std::min(top, count - kSide), std::min(left, columns - kSide));
    }
  }
}

}  // namespace nearkin
