#pragma once

#include <atomic>
#include <exception>

#include "core/time.hpp"

namespace outferry::schemas {

struct Overdue : std::exception {};

// Limits the check that runs on this thread while the object lives. valijson has no way to hand it to the
// keywords. It counts CPU time, which stands still on a busy machine, since load must not make an event dead.
class Deadline {
 public:
  Deadline(Duration allowed, const std::atomic<bool>& cancelled);
  ~Deadline();
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  Duration used() const;

  // Throws Overdue once this thread's innermost deadline, if it has one, has passed or is cancelled.
  static void enforce();
  // All that this thread's innermost deadline allows. There must be one.
  static Duration allowed();

 private:
  Duration allowed_;
  const std::atomic<bool>& cancelled_;
  Duration cpu_time_at_start_;
  Instant not_before_;  // spares a system call for the CPU time
  Deadline* outer_;
};

}  // namespace outferry::schemas
