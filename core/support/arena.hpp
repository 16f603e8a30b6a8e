// Memory that is taken piece by piece and given back all at once.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "support/services.hpp"

namespace nearkin {

// The bytes that several arenas may still take between them.
using Budget = std::atomic<int64_t>;

class Arena {
 public:
  // Going over the budget throws std::bad_alloc, before the system would have to kill the process.
  explicit Arena(Budget* budget = nullptr) : budget_(budget) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  void* take(size_t bytes);

  // Takes everything back, and keeps the memory for the next takers.
  void rewind();

  size_t bytes() const { return held_; }

 private:
  struct Block {
    void* memory;
    char* start;
    size_t bytes;
  };

  char* next_block(size_t bytes);

  Budget* const budget_;
  std::vector<Block> blocks_;
  size_t blocks_used_ = 0;
  size_t used_ = 0;
  char* next_ = nullptr;
  size_t left_ = 0;
  size_t held_ = 0;
};

// Faults in the pages of memory that is about to be filled, which is quicker than one at a time.
void populate(void* memory, size_t bytes);

}  // namespace nearkin
