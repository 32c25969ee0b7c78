#pragma once

#include "core/time.hpp"

namespace outferry::sqlite {

// Keeps one connection from starving the application of SQLite's write lock.
//
// The lock has no queue. An application that finds it taken sleeps and looks again, ever less often, so it
// would miss the short gaps between our transactions. After a run of them, this asks for a pause that
// outlasts the application's sleep. Pauses end on a tick of the host's clock, so that all of outferry's
// connections and processes take theirs together.
class WritePace {
 public:
  // A write began to wait for the lock at `began`, and released it at `ended`.
  void wrote(Instant began, Instant ended);

  // The earliest time for the next write.
  Instant next_write_at() const { return next_write_at_; }

 private:
  Clock::duration busy_{0};  // waiting for the lock or holding it, since the last pause
  Instant last_ended_;
  Instant next_write_at_;
};

}  // namespace outferry::sqlite
