#pragma once

#include <malloc.h>

namespace outferry {

// Turns off glibc's fast bins. Broker libraries allocate several small blocks for each message and free
// thousands at once, and fast bins then spend a quarter of the process's time on merging them again.
inline void tune_allocator() {
#ifdef M_MXFAST
  mallopt(M_MXFAST, 0);
#endif
}

}  // namespace outferry
