// Prints how many pairs of byte coordinates a second this CPU multiplies and adds from registers,
// on the number of threads given: with VNNI if it is compiled for that, and otherwise with AVX2. No
// scan can be faster.
#include <immintrin.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

constexpr long kRounds = 30'000'000, kSums = 12;

#ifdef __AVX512VNNI__
using Bytes = __m512i;
inline Bytes add_products(Bytes sum, Bytes operand) {
  asm volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(operand));
  return sum;
}
#else
using Bytes = __m256i;
inline Bytes add_products(Bytes sum, Bytes operand) {
  asm volatile("" : "+x"(operand));
  sum = _mm256_add_epi16(sum, _mm256_maddubs_epi16(operand, operand));
  asm volatile("" : "+x"(sum));
  return sum;
}
#endif

void spin() {
  Bytes sums[kSums] = {};
  const Bytes operand = Bytes{} + 0x0102030405060708;
  for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Bytes& sum : sums) sum = add_products(sum, operand);
  }
}

int main(int, char** arguments) {
  const int threads = std::atoi(arguments[1]);
  double best = 0;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> team;
    for (int i = 0; i < threads; ++i) team.emplace_back(spin);
    for (std::thread& thread : team) thread.join();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, 1.0 * sizeof(Bytes) * kSums * kRounds * threads / seconds.count());
  }
  std::printf("%g\n", best);
}
