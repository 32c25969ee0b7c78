#pragma once

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>

namespace outferry {

inline void tune_allocator() {
#ifdef M_MXFAST
  // Fast bins are turned off. Broker libraries allocate several small blocks for each message and free
  // thousands at once, and fast bins then spend a quarter of the process's time on merging them again.
  mallopt(M_MXFAST, 0);
#endif
#ifdef M_ARENA_MAX
  // A limit on address space allows one arena per gigabyte. A new thread's arena takes 64 MB of it at once,
  // which could leave nothing for a library that aborts when malloc fails.
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    mallopt(M_ARENA_MAX, static_cast<int>(std::clamp<rlim_t>(limit.rlim_cur >> 30, 1, 64)));
  }
#endif
}

}  // namespace outferry
