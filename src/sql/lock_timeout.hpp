#pragma once

#include <chrono>

#include "support/error.hpp"

namespace outferry::sql {

// How long a migration waits for one lock. The application's writes queue behind it for that long.
inline constexpr std::chrono::milliseconds migration_lock_timeout(200);

// How long a migration may be silent before the server ends its session, so that the next can start.
inline constexpr std::chrono::seconds migration_idle_timeout(10);

// A statement gave up waiting for a lock, or lost a deadlock.
class LockTimeout : public Error {
 public:
  using Error::Error;
};

}  // namespace outferry::sql
