// Prints how many pairs of byte coordinates a second this CPU multiplies and adds with AVX2, from
// registers, on the number of threads given. No scan can be faster.
#include <immintrin.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

constexpr long kRounds = 30'000'000, kSums = 12;

void spin() {
  __m256i sums[kSums] = {}, operand = _mm256_set1_epi8(1);
  for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (__m256i& sum : sums) {
      asm volatile("" : "+x"(operand));
      sum = _mm256_add_epi16(sum, _mm256_maddubs_epi16(operand, operand));
      asm volatile("" : "+x"(sum));
    }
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
    best = std::max(best, 32.0 * kSums * kRounds * threads / seconds.count());
  }
  std::printf("%g\n", best);
}
