// What a kernel may ask of the rest of the core: memory, whether to stop, and to fail.
#pragma once

#include <stddef.h>

namespace nearkin {

class Arena;
class Team;

// Uninitialised memory, aligned to a cache line, that lasts as long as the arena.
void* take_bytes(Arena& arena, size_t bytes);

template <class T>
static inline T* take(Arena& arena, size_t count) {
  return static_cast<T*>(take_bytes(arena, count * sizeof(T)));
}

// Throws if the user has interrupted the call or another thread has failed.
void check_in(Team& team);

// The Python layer words the errors that users see. These checks only keep memory safe.
[[noreturn]] void refuse(const char* message);

static inline void require(bool condition, const char* message) {
  if (!condition) refuse(message);
}

}  // namespace nearkin
