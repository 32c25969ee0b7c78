#pragma once

#include "core/time.hpp"

namespace outferry::sqlite {

// Keeps one connection from starving the application of SQLite's write lock.
//
// A busy connection leaves the lock free at the end of every quarter second, for longer than the application
// sleeps. The lock has no queue: an application that finds it taken sleeps and looks again, ever less often,
// and would miss the short gaps between our transactions. The periods follow the host's clock, so that all of
// outferry's connections and processes pause together.
class WritePace {
 public:
  // A write began to wait for the lock, took it, and released it at these times.
  void wrote(Instant began, Instant locked, Instant ended);

  // The earliest time from `now` at which a write may take the lock.
  Instant next_write_at(Instant now) const;
  // The same for a write that has found the lock taken since `began`.
  Instant next_try_at(Instant now, Instant began) const;

 private:
  Clock::duration load_{0};  // grows while writes wait for the lock or hold it, and shrinks between them
  Clock::duration last_hold_{0};
  Instant last_ended_;
};

}  // namespace outferry::sqlite
