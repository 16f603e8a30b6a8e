#include "support/arena.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "support/matrix.hpp"

namespace nearkin {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kSmallestBlock = size_t{8} << 10;

#ifdef __SANITIZE_ADDRESS__
constexpr bool kShareBlocks = false;  // so that an overrun of any one piece is seen
#else
constexpr bool kShareBlocks = true;
#endif

}  // namespace

Arena::~Arena() {
  for (const Block& block : blocks_) std::free(block.memory);
  if (budget_) *budget_ += static_cast<int64_t>(held_);
}

void Arena::rewind() { blocks_used_ = used_ = left_ = 0; }

char* Arena::next_block(size_t bytes) {
  if (blocks_used_ == blocks_.size()) blocks_.push_back({});
  Block& block = blocks_[blocks_used_++];
  used_ += bytes;
  if (kShareBlocks && block.bytes >= bytes) return block.start;

  const size_t growth = bytes - block.bytes;
  std::free(block.memory);
  block = {};
  held_ += growth;
  if (budget_ && (*budget_ -= static_cast<int64_t>(growth)) < 0) throw std::bad_alloc();
  const size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  char* const memory = static_cast<char*>(std::malloc(bytes + alignment));
  if (!memory) throw std::bad_alloc();
  block = {memory, memory + -reinterpret_cast<uintptr_t>(memory) % alignment, bytes};
#ifdef __linux__
  // Faulting in small pages would cost as much as filling them. A refusal only costs time.
  if (bytes >= kHugePage) madvise(block.start, bytes, MADV_HUGEPAGE);
#endif
  return block.start;
}

void* Arena::take(size_t bytes) {
  bytes = round_up(std::max<size_t>(bytes, 1), kCacheLine);
  if (bytes > left_) {
    // A search's memory is soon given back, so it can afford to reach huge pages sooner.
    const size_t block = std::clamp(used_ / (budget_ ? 2 : 32), kSmallestBlock, kHugePage);
    if (!kShareBlocks || bytes > block / 2) return next_block(bytes);
    left_ = round_up(block, kCacheLine);
    next_ = next_block(left_);
  }
  left_ -= bytes;
  next_ += bytes;
  return next_ - bytes;
}

void populate([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  constexpr int kPopulateWrite = 23;  // Older headers lack it, and older kernels refuse it.
  constexpr size_t kPage = 4096, kFewestBytes = 16 * kPage;
  const size_t before = -reinterpret_cast<uintptr_t>(memory) % kPage;
  if (bytes >= kFewestBytes)
    madvise(static_cast<char*>(memory) + before, bytes - before, kPopulateWrite);
#endif
}

void* take_bytes(Arena& arena, size_t bytes) { return arena.take(bytes); }

}  // namespace nearkin
