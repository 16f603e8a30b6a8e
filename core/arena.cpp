#include "arena.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "matrix.hpp"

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
  for (void* block : blocks_) std::free(block);
  if (budget_) *budget_ += static_cast<int64_t>(held_);
}

void* Arena::allocate(size_t bytes) {
  held_ += bytes;
  if (budget_ && (*budget_ -= static_cast<int64_t>(bytes)) < 0) throw std::bad_alloc();
  blocks_.push_back(nullptr);
  const size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  char* block = static_cast<char*>(std::malloc(bytes + alignment));
  if (!block) throw std::bad_alloc();
  blocks_.back() = block;
  block += -reinterpret_cast<uintptr_t>(block) % alignment;
#ifdef __linux__
  // Faulting in small pages would cost as much as filling them. A refusal only costs time.
  if (bytes >= kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

void* Arena::take(size_t bytes) {
  bytes = round_up(std::max<size_t>(bytes, 1), kCacheLine);
  if (bytes > left_) {
    const size_t block = std::clamp(held_ / 32, kSmallestBlock, kHugePage);
    if (!kShareBlocks || bytes > block / 2) return allocate(bytes);
    left_ = round_up(block, kCacheLine);
    next_ = static_cast<char*>(allocate(left_));
  }
  left_ -= bytes;
  next_ += bytes;
  return next_ - bytes;
}

void* take_bytes(Arena& arena, size_t bytes) { return arena.take(bytes); }

}  // namespace nearkin
